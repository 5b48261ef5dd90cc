#include "capture/rings/overflow.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/rings/losses.h"
#include "records/stream/build.h"

/*
 * The limit, in rings: by default 256 MiB. A terminal is always slower than a flood, so a long
 * queue would only show old lines, and keep scrolling after Ctrl-C.
 */
#define RINGS_QUEUED 64
#define RINGS_QUEUED_FOR_TERMINAL 8
#define LIMIT_LEAST (4ULL << 20)
#define LIMIT_MOST (1ULL << 30)

struct gap {
	const struct source *source;
	struct record_origin start;
	u64 count;
};

size_t overflow_limit(const struct event_set *set, u64 ring_size, bool to_terminal)
{
	const u64 rings = to_terminal ? RINGS_QUEUED_FOR_TERMINAL : RINGS_QUEUED;
	const u64 wanted = MIN(rings * (ring_size ? set->ring_size : RING_MOST), LIMIT_MOST);

	/* One pass over full rings must always fit. */
	return MAX(MAX(wanted, LIMIT_LEAST), 2 * set->ring_size * set->target->online_cpus.count);
}

void overflow_update(struct overflow *overflow, size_t waiting, struct order *order)
{
	/* Resuming only well below the limit makes a few long gaps rather than countless short. */
	const size_t bound = overflow->limit - (overflow->drops_samples ? overflow->limit / 8 : 0);

	overflow->drops_samples = waiting > bound;
	overflow->drops_sideband = waiting > overflow->limit + overflow->limit / 4;
	if (!overflow->drops_samples)
		overflow_report(overflow, order);
}

void overflow_count(struct overflow *overflow, const struct source *source,
		    struct record_origin origin)
{
	struct gap *gap = table_get(&overflow->gaps, (uintptr_t)source);

	if (!gap) {
		gap = xmemdup(&(struct gap){ source, origin, 0 }, sizeof(*gap));
		table_put(&overflow->gaps, (uintptr_t)source, gap);
	}
	gap->start.time = MIN(gap->start.time, origin.time);
	gap->count++;
}

/* Stock perf knows of a gap only by a LOST record. */
static void add_lost_record(const struct gap *gap, struct order *order)
{
	const struct event *event = gap->source->event;
	const struct lost_body body = { event->ids.items[0], gap->count };
	AUTO(out_free) struct out record = {};

	build_sideband(&record, event, (struct perf_event_header){ .type = PERF_RECORD_LOST },
		       gap->start, &body, sizeof(body), NULL);
	order_add(order, record.data, record.size);
}

void overflow_report(struct overflow *overflow, struct order *order)
{
	table_for_each(slot, &overflow->gaps) {
		const struct gap *gap = slot->value;
		const struct loss loss =
			loss_of_source(LOSS_QUEUE_FULL, gap->source, gap->count,
				       "write to a file with -o, or let more wait with -m");

		order_add_loss(order, origin_at(gap->start.time), &loss);
		if (gap->source && gap->source->event)
			add_lost_record(gap, order);
	}
	overflow_free(overflow);
}

void overflow_free(struct overflow *overflow)
{
	table_free(&overflow->gaps, free);
}
