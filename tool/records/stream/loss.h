/* The ways in which data goes missing, and the body of a PRIVATE_LOSS record. */
#pragma once

#include "records/stream/record.h"

/* Recordings hold the numbers of both enums. */
enum loss_cause {
	LOSS_RING_FULL,
	LOSS_OUTPUT_FAILED, /* loss.error says how */
	LOSS_MAP_FULL,
	LOSS_STACK,	   /* a stack that could not be taken or stored */
	LOSS_PROBE_MISSED, /* a nested kprobe, or no kretprobe instance left */
	LOSS_RECURSION,
	LOSS_THROTTLED,
	LOSS_MULTIPLEXED,
	LOSS_HARDWARE, /* the PMU dropped samples */
	LOSS_LATE,
	LOSS_TOO_BRIEF, /* a program, file or process was gone before we could look at it */
	LOSS_SPAN_WINDOW,
	LOSS_CPU_UNWATCHED, /* between a CPU coming online and our noticing */
	LOSS_QUEUE_FULL,    /* the output thread was too far behind */
	LOSS_UNPROBED,	    /* a task of the target ran before it had its uprobes */
	LOSS_NO_RETURN,
	LOSS_UNWRITTEN, /* to a recording, after a failed write */
	LOSS_32_BIT,	/* its system calls have no tracepoints or functions of their own */
	LOSS_NO_END,	/* of `latency START..END` */
	LOSS_CAUSES
};

enum loss_unit {
	LOST_EVENTS, /* of scripts and kernel tracepoints */
	LOST_SAMPLES,
	LOST_SIDEBAND,
	LOST_RECORDS, /* of a kind that the kernel does not tell */
	LOST_UPDATES,
	LOST_STACKS,
	LOST_HITS,
	LOST_TIMES,
	LOST_NANOSECONDS,
	LOST_DETAILS,
	LOST_SPANS,
	LOST_CALLS,
	LOSS_UNITS
};

/* In place of a count: it may have happened, and this kernel does not count it. */
#define LOSS_UNKNOWN UINT64_MAX

struct loss {
	u64 count; /* since the last record of the same cause and subject */
	u16 cause;
	u16 unit;
	s32 error;	  /* a positive errno, or 0 */
	char subject[96]; /* the event, map or program, or empty */
	char remedy[112]; /* the way out, such as "enlarge it with --map-size", or empty */
};

struct loss loss_of(enum loss_cause cause, enum loss_unit unit, u64 count, const char *subject);

/* The body of a PRIVATE_LOSS record, or NULL if it is damaged or of a later release. */
const struct loss *loss_in(const struct record *record);

const char *loss_cause_name(enum loss_cause cause); /* as JSON has it: ring_full */
const char *loss_cause_text(enum loss_cause cause); /* as people read it */
const char *loss_unit_name(enum loss_unit unit);    /* a plural: events */

#define UNFINISHED_SLOW_CALL 0x1 /* a call of `latency` that has reached the threshold */
#define UNFINISHED_LABEL "label"

/*
 * The body of a PRIVATE_UNFINISHED record: a call or stopwatch that still ran as the run ended. The
 * record has the thread that it was timing, if any, by the id that this had at `start`.
 */
struct unfinished {
	u64 start;
	u32 first_event,
		event_count; /* in the catalog: those that it might have become a span of */
	u32 flags;
	char stopwatch[44];
	u8 label[]; /* under `latency --label`: the value of its span's field UNFINISHED_LABEL */
};

/* NULL for a record of another kind, or a damaged one. */
const struct unfinished *unfinished_in(const struct record *record);
