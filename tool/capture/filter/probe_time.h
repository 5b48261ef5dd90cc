/*
 * Samples inside kprobe and tracepoint programs. The kernel does not run a second program there, so
 * it drops these from a filtered event. While such programs are loaded, each thread of the target
 * has an unfiltered twin of the event, and only these samples of the twin are kept. A script's
 * perf_event program misses them too. Its event has a twin on each CPU, which counts them as lost.
 * A thread's clock restarts at each context switch, which takes microseconds in a virtual machine,
 * so twins stay closed until they are needed.
 */
#pragma once

#include "capture/rings/event_set.h"
#include "kernel/events/perf_event.h"
#include "script/script.h"

#define PROBE_RUNNERS_MAX 8

struct probe_time {
	/* The kernel's functions under which the filter cannot run. */
	struct {
		u64 start, end;
	} runners[PROBE_RUNNERS_MAX];
	u32 runner_count;

	u64 unseen_by_samplers;

	bool has_dormant_twins;
	bool is_needed; /* such a program has been loaded */
	bool has_failed;
};

/* Adds the twins to the set, as dormant sources. */
void probe_time_plan(struct probe_time *probe_time, struct event_set *set,
		     const script_list *scripts);

void probe_time_note_program(struct probe_time *probe_time, const struct bpf_event_body *program);

/* Opens the twins once they are needed, and returns whether it has just done so. */
bool probe_time_wake(struct probe_time *probe_time, struct event_set *set, struct target *target);

/* How much of a twin's sample belongs in the stream: nothing, or what its event's samples have. */
size_t probe_time_sample_size(const struct probe_time *probe_time, const struct source *twin,
			      const struct sample_start *sample);

struct order;

/* Adds the losses: what samplers did not see, and twins that were needed and could not be had. */
void probe_time_report(const struct probe_time *probe_time, u64 time, struct order *order);
