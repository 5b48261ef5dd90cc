#include "capture/filter/sieve.h"

#include <string.h>

static bool is_dropped(const struct target *target, const struct perf_event_header *header)
{
	const struct task_body *fork = (const void *)(header + 1);
	const struct trailer *trailer = trailer_of(header);

	switch (header->type) {
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		return false;
	case PERF_RECORD_FORK:
		return !target_has_or_awaits(target, fork->parent_pid) ||
		       (target->no_inherit && fork->pid != fork->parent_pid);
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return !target_has_process(target, trailer->pid) || trailer->tid == NO_TASK ||
		       trailer->time < target->state->exec_time;
	default:
		return !target_has_or_awaits(target, trailer->pid);
	}
}

bool sieve_drops_record(const struct event_set *set, const struct perf_event_header *header)
{
	const struct source *source = table_get(&set->sources_by_id, trailer_of(header)->id);

	return source && source_is_filtered(set, source) && is_dropped(set->target, header);
}

/* It names the task on the other side of the switch, which may be an outsider. */
static const struct perf_event_header *narrow_switch(const struct perf_event_header *header,
						     union sieved_record *spare)
{
	spare->header = (struct perf_event_header){ PERF_RECORD_SWITCH, header->misc,
						    sizeof(*header) + sizeof(struct trailer) };
	memcpy(&spare->words[1], trailer_of(header), sizeof(struct trailer));
	return &spare->header;
}

/* The kernel puts whichever task was running into a record about the ring or the event. */
static const struct perf_event_header *without_task(const struct perf_event_header *header,
						    union sieved_record *spare)
{
	const u32 none[] = { NO_TASK, NO_TASK };

	if (header->size > sizeof(*spare))
		return NULL;
	memcpy(spare, header, header->size);
	memcpy((u8 *)spare + header->size - sizeof(struct trailer), none, sizeof(none));
	return &spare->header;
}

const struct perf_event_header *sieve_record(const struct event_set *set,
					     const struct source *source,
					     const struct perf_event_header *header,
					     union sieved_record *spare)
{
	if (!source_is_filtered(set, source))
		return header;
	if (is_dropped(set->target, header))
		return NULL;
	if (header->type == PERF_RECORD_SWITCH_CPU_WIDE)
		return narrow_switch(header, spare);
	if (target_has_or_awaits(set->target, trailer_of(header)->pid))
		return header;
	return without_task(header, spare);
}
