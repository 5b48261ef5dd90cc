#include "views/live/profiles.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "records/stream/aggregate.h"
#include "views/pprof/pprof.h"
#include "views/profile/counter.h"

#define ORDERS_MAX 4

/* An order belongs to the server while it is FREE or READY, and else to the output thread. */
enum order_state {
	ORDER_FREE,
	ORDER_PLACED,
	ORDER_CANCELLED,
	ORDER_READY,
};

struct profile_order {
	_Atomic enum order_state state;
	u64 ns;
	struct out pprof;

	struct view *view; /* NULL unless it is being gathered */
	u64 start;
	bool awaits_baseline;
	struct ledger lost_before;
};

struct profiles {
	const struct output *run;
	struct view_options options;
	u64 snapshot_end;    /* of the latest */
	bool has_cumulative; /* stacks, of which a profile has only what they gain */
	struct profile_order orders[ORDERS_MAX];
};

#define for_each_order(order, profiles)                           \
	for (struct profile_order * (order) = (profiles)->orders; \
	     (order) < (profiles)->orders + ORDERS_MAX; (order)++)

struct profiles *profiles_create(const struct output *run)
{
	struct profiles *profiles = NEW(struct profiles);

	profiles->run = run;
	profiles->options = (struct view_options){ .hide_call_graph = run->options->hide_call_graph,
						   .in_memory = true,
						   .is_public = true };
	return profiles;
}

static void stop_gathering(struct profile_order *order)
{
	if (order->view)
		order->view->free(order->view);
	order->view = NULL;
	ledger_free(&order->lost_before);
}

void profiles_free(struct profiles *profiles)
{
	for_each_order(order, profiles) {
		stop_gathering(order);
		out_free(&order->pprof);
	}
	free(profiles);
}

const char *profiles_lack(const struct profiles *profiles)
{
	const struct output *run = profiles->run;

	vec_for_each(event, &run->catalog->events)
		if ((*event)->kind == EVENT_SAMPLED ||
		    (event_is_shown(*event) && (*event)->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
			return NULL;
	return run->catalog->has_stack_aggregates ?
		       NULL :
		       "this run takes no stacks: start `profile`, or add -F 99 -g";
}

struct profile_order *profiles_order(struct profiles *profiles, u64 ns)
{
	for_each_order(order, profiles) {
		if (order->state != ORDER_FREE)
			continue;
		order->ns = ns;
		order->state = ORDER_PLACED;
		return order;
	}
	return NULL;
}

bool profile_collect(struct profile_order *order, struct out *pprof)
{
	if (order->state != ORDER_READY)
		return false;
	*pprof = order->pprof;
	order->pprof = (struct out){};
	order->state = ORDER_FREE;
	return true;
}

static bool leave_placed(struct profile_order *order, enum order_state next)
{
	enum order_state expected = ORDER_PLACED;

	return atomic_compare_exchange_strong(&order->state, &expected, next);
}

static void discard(struct profile_order *order)
{
	out_free(&order->pprof);
	order->state = ORDER_FREE;
}

void profile_cancel(struct profile_order *order)
{
	if (!leave_placed(order, ORDER_CANCELLED))
		discard(order);
}

void profiles_add_sample(struct profiles *profiles, const struct moment *moment)
{
	for_each_order(order, profiles)
		if (order->view)
			order->view->sample(order->view, moment);
}

void profiles_add_slice(struct profiles *profiles, const struct moment *moment,
			const struct state_slice *slice)
{
	for_each_order(order, profiles)
		if (order->view)
			order->view->slice(order->view, moment, slice);
}

void profiles_add_aggregate(struct profiles *profiles, const struct moment *moment)
{
	struct aggregate aggregate;
	const struct aggregate_head *head = &aggregate.head;
	bool is_cumulative;

	if (!aggregate_decode(moment->record, &aggregate))
		return;
	is_cumulative = head->flags & AGGREGATE_CUMULATIVE;
	for_each_order(order, profiles) {
		if (!order->view)
			continue;
		if (order->awaits_baseline && head->end != profiles->snapshot_end &&
		    profiles->snapshot_end > order->start) {
			pprof_count_from_here(order->view);
			order->start = profiles->snapshot_end;
			order->awaits_baseline = false;
		}
		order->start = order->start ?: head->start;
		if (is_cumulative || !order->awaits_baseline)
			order->view->aggregate(order->view, moment);
	}
	profiles->has_cumulative |= is_cumulative && aggregate_has_stacks(&aggregate);
	profiles->snapshot_end = head->end;
}

static bool counts_aggregates(const struct profile_order *order)
{
	return counter_of(order->view)->source == SOURCE_AGGREGATES;
}

static void begin(struct profiles *profiles, struct profile_order *order,
		  const struct ledger *ledger, u64 now)
{
	struct error ignored; /* it can fail only where profiles_lack() has a reason */

	order->view = output_create(&pprof_view, profiles->run->catalog, &profiles->options,
				    profiles->run->spans, &ignored);
	order->start = counts_aggregates(order) ? profiles->snapshot_end : now;
	order->awaits_baseline = counts_aggregates(order) && profiles->has_cumulative;
	vec_for_each(loss, &ledger->losses)
		vec_push(&order->lost_before.losses, *loss);
}

/* A ledger's totals keep their places. */
static void subtract(struct ledger *lost, const struct ledger *ledger, const struct ledger *before)
{
	for (size_t i = 0; i < ledger->losses.count; i++) {
		struct loss loss = ledger->losses.items[i];

		loss.count -= i < before->losses.count ? before->losses.items[i].count : 0;
		if (loss.count)
			vec_push(&lost->losses, loss);
	}
}

static void deliver(struct profile_order *order, const struct ledger *ledger, u64 end)
{
	struct counter *counter = counter_of(order->view);
	struct ledger lost = {};
	struct error ignored; /* nothing is written */

	if (order->awaits_baseline) {
		pprof_count_from_here(order->view);
		order->start = end;
	}
	counter->first_time = order->start ?: end;
	counter->last_time = end;
	subtract(&lost, ledger, &order->lost_before);
	order->view->finish(order->view, &lost, &ignored);
	SWAP(order->pprof, counter->output.buffer);
	ledger_free(&lost);
	stop_gathering(order);
	if (!leave_placed(order, ORDER_READY))
		discard(order);
}

/* Aggregates come in whole intervals, so such a profile has the nearest number of those. */
static bool is_complete(const struct profiles *profiles, const struct profile_order *order, u64 end)
{
	const u64 slack = counts_aggregates(order) ? profiles->run->options->refresh_ns / 2 : 0;

	return !order->awaits_baseline && end > order->start &&
	       end - order->start + slack >= order->ns;
}

bool profiles_advance(struct profiles *profiles, const struct ledger *ledger, u64 now, bool at_end)
{
	const struct span_options *spans = profiles->run->spans;
	bool has_delivered = false;

	/* Records wait that long for the spans that they may lie in. */
	if (spans->during && !at_end)
		now -= MIN(now, spans->window_ns ?: SPAN_WINDOW_DEFAULT_NS);
	for_each_order(order, profiles) {
		const enum order_state state = order->state;
		u64 end;

		if (state == ORDER_CANCELLED) {
			stop_gathering(order);
			discard(order);
		}
		if (state != ORDER_PLACED)
			continue;
		if (!order->view)
			begin(profiles, order, ledger, now);
		end = counts_aggregates(order) ? profiles->snapshot_end : now;
		if (at_end || is_complete(profiles, order, end)) {
			deliver(order, ledger, end);
			has_delivered = true;
		}
	}
	return has_delivered;
}
