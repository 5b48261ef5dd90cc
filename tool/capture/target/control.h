/* The target filter: the maps that all scripts share, and the programs that update them. */
#pragma once

#include <linux/types.h>

#include <bpftrace-lite/abi.h>

#include "capture/target/target.h"

struct background_load;
struct bpf_link;
struct bpf_map;
struct bpf_object;
struct bpf_program;

#define TRACKER_HOOKS 8

struct control {
	struct btl_control *block; /* NULL in a run that needs no BPF */
	int control_map, failures_map;
	struct bpf_object *tracker;
	struct background_load *loading;	  /* of the tracker, until it is attached */
	struct bpf_program *hooks[TRACKER_HOOKS]; /* NULL for those that the run does not need */
	struct bpf_link *links[TRACKER_HOOKS];
	struct target_state *state;
	u64 *local_pids; /* in a pid namespace: block->pids by its ids */
	struct bpf_map *bare_tasks, *bell;
	struct bpf_map *scheduler; /* with off_cpu: the perf_event_array of progs/scheduler.h */
};

#define CONTROL_CLOSED ((struct control){ .control_map = -1, .failures_map = -1 })

/* Whether events for whole CPUs can be kept to COMMAND or -p in the kernel. */
bool control_can_filter_events(void);
bool control_filters_events(const struct target *target); /* and the target is one of those */

/* The scripts' calls do nothing until control_start(). control_close() copes with a failure. */
int control_open(struct control *control, struct target *target,
		 const struct capture_options *options, struct error *err);
void control_start(struct control *control);
void control_close(struct control *control);

/* control_open() in two steps. Scripts can be loaded in between, while the tracker is. */
int control_begin(struct control *control, struct target *target,
		  const struct capture_options *options, struct error *err);
int control_finish(struct control *control, struct target *target, struct error *err);

/* Gives a run on the whole system its target->state too. Opens `control` if it is closed. */
int control_watch_execs(struct control *control, struct target *target,
			const struct capture_options *options, struct error *err);

/* How often an output call has failed with this errno, on all CPUs together. */
u64 control_failures(const struct control *control, u32 error);
