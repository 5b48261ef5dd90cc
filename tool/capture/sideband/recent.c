#include "capture/sideband/recent.h"

#include "kernel/events/perf_event.h"

#define HALF_SIZE (256 << 10)

void recent_add(struct recent_records *recent, const struct perf_event_header *header)
{
	if (!tells_of_tasks(header))
		return;
	if (recent->newer.size > HALF_SIZE) {
		const struct out spare = recent->older;

		recent->complete_since = MAX(recent->complete_since, recent->older_until);
		recent->older = recent->newer;
		recent->older_until = recent->newer_until;
		recent->newer = spare;
		recent->newer.size = 0;
	}
	out_bytes(&recent->newer, header, header->size);
	recent->newer_until = MAX(recent->newer_until, trailer_of(header)->time);
}

static void fill_from(const struct out *records, const struct ring_gap *gap,
		      const struct event *event, struct order *order)
{
	for_each_record(header, records->data, records->size) {
		const struct trailer *trailer = trailer_of(header);
		struct perf_event_header *copy;

		if (trailer->cpu != gap->cpu || trailer->time <= gap->start ||
		    trailer->time > gap->end)
			continue;
		copy = order_reserve(order, trailer->time, header->size);
		memcpy(copy, header, header->size);
		((struct trailer *)trailer_of(copy))->id = event->index + 1;
	}
}

bool recent_fill(const struct recent_records *recent, const struct ring_gap *gap,
		 const struct event *event, struct order *order)
{
	if (gap->start < recent->complete_since)
		return false;
	if (gap->start < recent->older_until)
		fill_from(&recent->older, gap, event, order);
	if (gap->start < recent->newer_until)
		fill_from(&recent->newer, gap, event, order);
	return true;
}

void recent_free(struct recent_records *recent)
{
	out_free(&recent->older);
	out_free(&recent->newer);
}
