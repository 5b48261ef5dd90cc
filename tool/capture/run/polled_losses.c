#include "capture/run/polled_losses.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/containers/intern.h"
#include "capture/filter/blind_spots.h"
#include "capture/rings/losses.h"
#include "capture/snapshots/full_maps.h"
#include "probes/guard/skipped.h"
#include "probes/planting/planting.h"
#include "probes/probes.h"

/* Counting a hash's keys takes a system call for each, so it gets only 1% of the time. */
#define MAP_CHECK_PAUSE 100

struct polled_losses {
	struct record_sink sink;
	struct capture *capture;
	struct order *totals, *news;
	u64 next_map_check;

	/* Each is a struct loss without its count. Its value is what was reported of that. */
	struct intern kinds;
	VEC(u64) sums; /* of each kind, in this reading */

	struct polled_losses *of_events; /* apart, since another thread reads them; or NULL */
};

static int put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct polled_losses *losses = container_of(sink, struct polled_losses, sink);
	struct loss loss = *loss_in(record), kind = loss;
	struct interned *known;
	u64 *sum;

	(void)err;
	kind.count = loss.count == LOSS_UNKNOWN;
	known = intern_bytes(&losses->kinds, &kind, sizeof(kind));
	while (losses->sums.count <= known->index)
		vec_push(&losses->sums, 0);
	sum = &losses->sums.items[known->index];
	*sum = loss.count == LOSS_UNKNOWN ? LOSS_UNKNOWN : *sum + loss.count;
	loss.count = *sum - MIN(*sum, known->value);
	known->value += loss.count;
	order_add_loss(losses->news, origin_at(record->time), &loss);
	return 0;
}

struct polled_losses *polled_losses_create(struct capture *capture)
{
	struct polled_losses *losses = NEW(struct polled_losses);

	losses->sink.put = put;
	losses->capture = capture;
	losses->totals = order_create(capture->catalog);
	return losses;
}

void polled_losses_free(struct polled_losses *losses)
{
	if (losses->of_events)
		polled_losses_free(losses->of_events);
	order_free(losses->totals);
	intern_free(&losses->kinds);
	vec_free(&losses->sums);
	free(losses);
}

static void check_maps(struct polled_losses *losses, u64 time)
{
	const u64 start = monotonic_ns();

	full_maps_report(losses->capture->scripts, time, losses->totals);
	losses->next_map_check = start + MAP_CHECK_PAUSE * (monotonic_ns() - start);
}

void polled_losses_read(struct polled_losses *losses, u64 time, bool checks_calls,
			struct order *order)
{
	const struct capture *capture = losses->capture;

	skipped_report_task_hooks(capture->control.tracker, "follow the target", time,
				  losses->totals);
	planting_report(capture->host.planting, losses->totals, time);
	vec_for_each(script, capture->scripts)
		probes_report_misses(*script, losses->totals, time, checks_calls);
	stopwatches_report_losses(&capture->stopwatches, time, losses->totals);
	if (checks_calls || time >= losses->next_map_check)
		check_maps(losses, time);
	losses_of_output_calls(&capture->control, time, losses->totals);
	polled_losses_settle(losses, losses->totals, order);
}

void polled_losses_read_events(struct polled_losses *losses, u64 time, struct order *order)
{
	struct capture *capture = losses->capture;
	struct polled_losses *own = losses->of_events ?: polled_losses_create(capture);

	losses->of_events = own;
	losses_of_multiplexing(&capture->set, time, own->totals);
	probe_time_report(&capture->drain.probe_time, time, own->totals);
	catch_up_report(capture->catch_up, time, own->totals);
	capture->has_32_bit = blind_spots_report_32_bit(&capture->set, capture->scripts,
							capture->has_32_bit, time, own->totals);
	polled_losses_settle(own, own->totals, order);
}

void polled_losses_settle(struct polled_losses *losses, struct order *totals, struct order *order)
{
	struct error ignored;

	losses->sums.count = 0;
	losses->news = order;
	order_release(totals, UINT64_MAX, &losses->sink, NULL, &ignored);
}
