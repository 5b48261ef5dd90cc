/*
 * Samples inside kprobe and tracepoint programs. The kernel does not run a second program there, so
 * it drops these from a filtered event. While such programs are loaded, the event has an unfiltered
 * twin, and only these samples of the twin are kept. A script's perf_event program misses them too.
 * The twin of its event counts them as lost.
 *
 * A twin on each CPU costs the target nothing, but it would take the user stacks of other tasks,
 * or fill the rings at their rate. So one that keeps stacks, or a PMU's samples, is opened for each
 * thread of the target. It then restarts at each context switch, which takes microseconds in a
 * virtual machine.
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

	/* Why twins are needed: the run has such programs, or others have loaded these ids. */
	bool has_own_programs;
	u32_list others;

	enum {
		TWINS_NONE,
		TWINS_DORMANT,
		TWINS_RUNNING,
		TWINS_PAUSED
	} state;
	bool has_failed;
};

/* Adds the twins to the set, as dormant sources. */
void probe_time_plan(struct probe_time *probe_time, struct event_set *set,
		     const script_list *scripts);

void probe_time_note_program(struct probe_time *probe_time, const struct bpf_event_body *program);

/* Has the twins run just while they are needed. Returns whether it has just opened them. */
bool probe_time_update(struct probe_time *probe_time, struct event_set *set, struct target *target);

/* How much of a twin's sample belongs in the stream: nothing, or what its event's samples have. */
size_t probe_time_sample_size(const struct probe_time *probe_time, const struct source *twin,
			      const struct sample_start *sample);

struct order;

/* Adds the losses: what samplers did not see, and twins that were needed and could not be had. */
void probe_time_report(const struct probe_time *probe_time, u64 time, struct order *order);

void probe_time_free(struct probe_time *probe_time);
