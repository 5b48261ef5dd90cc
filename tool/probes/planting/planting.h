/* Keeping a run's uprobes in its target's processes, threads and children, and in no other. */
#pragma once

#include "base/error.h"
#include "probes/planting/breakpoint_set.h"

struct order;
struct planting;

struct planting_options {
	int control_map;  /* says who the target is */
	u32 only_pid;	  /* if not 0, this process is probed and its children are not */
	bool no_inherit;  /* no child is */
	int cgroup;	  /* its folder, or -1 if the target is no cgroup */
	bool before_exec; /* the target is a COMMAND that has yet to start */
};

/* It costs nothing until a set is added. */
struct planting *planting_create(const struct planting_options *options);

/*
 * Whether children can inherit a probe on this many functions. If so, its program must not be
 * loaded for a multi-link.
 */
bool planting_can_inherit(size_t sites);

/* Returns how many breakpoints were refused, with errno set. */
size_t planting_add(struct planting *planting, const struct breakpoint_set *set);

/* The rest take NULL for a run without a target. */

/* Plants the sets, in the order in which they were added. So they are in each later process. */
int planting_start(struct planting *planting, struct error *err);

/* Adds the time that tasks have run unprobed to the stream, as a loss. */
void planting_report(struct planting *planting, struct order *order, u64 time);

/* Stops following, and does the same. */
void planting_stop(struct planting *planting, struct order *order, u64 time);

void planting_close(struct planting *planting);
