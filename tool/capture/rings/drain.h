/*
 * Moves records from the rings to the order stage, and on the way gives them the form that they
 * have in the stream: one id for each event, and a tracepoint's head on each script payload.
 */
#pragma once

#include "capture/filter/probe_time.h"
#include "capture/rings/overflow.h"
#include "capture/stacks/intake.h"
#include "capture/target/control.h"
#include "timeline/order/order.h"

/* A time in which a ring may have lost records. */
struct ring_gap {
	u64 start, end;
	u32 cpu;
};

struct drain {
	struct event_set *set;
	const struct control *control;
	struct order *order;
	struct overflow overflow;
	struct stack_intake stacks;
	size_t queued; /* the bytes that the output thread holds */
	u32 self_pid;
	bool include_self;
	bool has_results; /* an event or a sample has come, other than of a context switch */
	struct probe_time probe_time;
	u64 start_time; /* objects that were compiled elsewhere send payloads before this too */
	u32_list *loaded_programs; /* if not NULL, gets the ids of BPF programs as they load */
	VEC(struct ring_gap) gaps; /* for mend_gaps(), as is the next */
	u64 dropped_tasks_at; /* when the queue was first too full for a record about tasks; or 0 */
	u64 complete;	      /* the latest that drain_rings() has returned */
	u64 roll_called, roll_settles; /* see drain_call_roll() */
	u64 last_id;
	struct source *last_source;
};

static inline bool tells_of_tasks(const struct perf_event_header *header)
{
	return header->type == PERF_RECORD_MMAP2 || header->type == PERF_RECORD_COMM ||
	       header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT;
}

/* Empties every ring, and returns the time up to which no record should still be on its way. */
u64 drain_rings(struct drain *drain);

/*
 * Interrupts every CPU. One that answers is not paused, which a silent ring cannot show.
 * Returns the time from which the rings count as complete up to this call, or UINT64_MAX.
 */
u64 drain_call_roll(struct drain *drain);
