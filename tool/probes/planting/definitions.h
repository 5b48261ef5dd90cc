/*
 * Uprobes defined in tracefs. Unlike those of the uprobe PMU, one may have many breakpoints and
 * many perf events, which can be inherited. The kernel plants it in each address space that has a
 * task with such an event, and runs its program once for a hit, however many events there are.
 */
#pragma once

#include "probes/planting/breakpoint_set.h"

struct definition {
	char *name;
	u64 id;	    /* for perf_event_attr.config */
	int anchor; /* the event that the program is attached to. It plants nothing */
	int link;
	size_t breakpoints;
	/* The kernel decodes an instruction once, in the mode of the first process to get it. */
	bool is_32_bit;
};

typedef VEC(struct definition) definition_list;

/* Adds as few as the set allows. Returns how many breakpoints were refused, with errno set. */
size_t definitions_add(definition_list *definitions, const struct breakpoint_set *set);

/* Their other events must have been closed. */
void definitions_remove(definition_list *definitions);
