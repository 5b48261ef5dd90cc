#include "perfdata/write/kernel_addresses.h"

#include "records/payload.h"
#include "records/stream/aggregate.h"
#include "records/stream/scheduling.h"
#include "symbols/frame.h"

static void note_address(u64 address, void *excerpt)
{
	kernel_excerpt_note(excerpt, address);
}

static void note_sample(struct kernel_excerpt *excerpt, const struct record *sample)
{
	kernel_excerpt_note(excerpt, sample->ip);
	if (sample->link_register)
		kernel_excerpt_note(excerpt, sample->link_register);
	if (sample->addr)
		kernel_excerpt_note(excerpt, sample->addr);
	for (u32 i = 0; i < sample->callchain_depth; i++)
		if (is_kernel_address(sample->callchain[i]) &&
		    sample->callchain[i] < PERF_CONTEXT_MAX)
			kernel_excerpt_note(excerpt, sample->callchain[i]);
	if (sample->event->schema || sample->event->tracepoint)
		payload_each_address(sample, note_address, excerpt);
}

void note_kernel_addresses(struct kernel_excerpt *excerpt, const struct catalog *catalog,
			   const struct record *record)
{
	const struct wakeup_body *wakeup = wakeup_in(record);

	if (likely(record->header->type == PERF_RECORD_SAMPLE))
		note_sample(excerpt, record);
	else if (record->private_kind == PRIVATE_AGGREGATE)
		aggregate_each_kernel_address(catalog, record, note_address, excerpt);
	for (u32 i = 0; wakeup && i < wakeup_depth(record); i++)
		kernel_excerpt_note(excerpt, wakeup->chain[i]);
}
