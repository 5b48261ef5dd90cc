#include "records/stream/loss.h"

#include <string.h>

#include "records/stream/private.h"

static const struct {
	const char *name, *text;
} causes[LOSS_CAUSES] = {
	[LOSS_RING_FULL] = { "ring_full", "the ring was full" },
	[LOSS_OUTPUT_FAILED] = { "output_failed", "the output call failed" },
	[LOSS_MAP_FULL] = { "map_full", "the map was full" },
	[LOSS_STACK] = { "stack", "the stack could not be stored" },
	[LOSS_PROBE_MISSED] = { "probe_missed", "the kernel missed the probe" },
	[LOSS_RECURSION] = { "recursion", "another BPF program was running on that CPU" },
	[LOSS_THROTTLED] = { "throttled", "the kernel throttled the event" },
	[LOSS_MULTIPLEXED] = { "multiplexed", "the event was waiting for a hardware counter" },
	[LOSS_HARDWARE] = { "hardware", "the PMU dropped them" },
	[LOSS_LATE] = { "late", "they came late, and are shown out of order" },
	[LOSS_TOO_BRIEF] = { "too_brief", "gone before we could look" },
	[LOSS_SPAN_WINDOW] = { "span_window", "the beginning no longer fitted in memory" },
	[LOSS_CPU_UNWATCHED] = { "cpu_unwatched", "the CPU was online before we noticed" },
	[LOSS_QUEUE_FULL] = { "queue_full", "the output was too far behind" },
	[LOSS_UNPROBED] = { "unprobed", "a process may have run before it had its probes" },
	[LOSS_NO_RETURN] = { "no_return", "left by an exception, a longjmp or an exit" },
	[LOSS_UNWRITTEN] = { "unwritten", "the recording could not be written" },
	[LOSS_32_BIT] = { "32_bit", "a 32-bit process made them" },
	[LOSS_NO_END] = { "no_end", "the thread passed START and skipped END" },
};

static const char *const units[LOSS_UNITS] = {
	[LOST_EVENTS] = "events",
	[LOST_SAMPLES] = "samples",
	[LOST_SIDEBAND] = "side-band records",
	[LOST_RECORDS] = "records",
	[LOST_UPDATES] = "updates",
	[LOST_STACKS] = "stacks",
	[LOST_HITS] = "hits",
	[LOST_TIMES] = "times",
	[LOST_NANOSECONDS] = "nanoseconds",
	[LOST_DETAILS] = "details",
	[LOST_SPANS] = "spans",
	[LOST_CALLS] = "calls",
};

struct loss loss_of(enum loss_cause cause, enum loss_unit unit, u64 count, const char *subject)
{
	struct loss loss = { .count = count, .cause = cause, .unit = unit };

	if (subject)
		memcpy(loss.subject, subject, strnlen(subject, sizeof(loss.subject) - 1));
	return loss;
}

const struct loss *loss_in(const struct record *record)
{
	const struct loss *loss = record->body;

	if (record->private_kind != PRIVATE_LOSS || record->body_size < sizeof(*loss) ||
	    loss->cause >= LOSS_CAUSES || loss->unit >= LOSS_UNITS ||
	    loss->subject[sizeof(loss->subject) - 1] || loss->remedy[sizeof(loss->remedy) - 1])
		return NULL;
	return loss;
}

const char *loss_cause_name(enum loss_cause cause)
{
	return causes[cause].name;
}

const char *loss_cause_text(enum loss_cause cause)
{
	return causes[cause].text;
}

const char *loss_unit_name(enum loss_unit unit)
{
	return units[unit];
}

const struct unfinished *unfinished_in(const struct record *record)
{
	const struct unfinished *body = record->body;

	if (record->private_kind != PRIVATE_UNFINISHED || record->body_size < sizeof(*body) ||
	    body->stopwatch[sizeof(body->stopwatch) - 1])
		return NULL;
	return body;
}
