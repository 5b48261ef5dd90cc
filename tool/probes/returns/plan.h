/* What calls.c works out before a program is loaded, and attach.c plants afterwards. */
#pragma once

#include "probes/returns/gate.h"
#include "probes/returns/view.h"
#include "probes/returns/walk.h"
#include "probes/user/breakpoints.h"

/* How the program is reached for one of the probe's sites. */
enum route {
	ROUTE_NONE,   /* the site is left out */
	ROUTE_DIRECT, /* by a uprobe on the entry; with --unsafe, by a uretprobe there */
	ROUTE_GATE,
};

struct planned_function {
	enum route route;
	u64 start, entry;	 /* addresses */
	u64 where, entry_offset; /* the same two in the file */
	u16 depth;		 /* of the stack at `entry` */
	u8 level;
	bool is_empty;	 /* `entry` is its return instruction */
	bool is_shared;	 /* calls that are not probed use one of its return instructions too */
	mark_list marks; /* while the plan is made */
	size_t tail_calls;
};

struct gated_file {
	int fd;
	breakpoint_list breakpoints;
};

struct call_plan {
	VEC(struct planned_function) functions; /* one for each site */
	VEC(struct gated_file) files;		/* the probed one is first */
	struct gate gate;
	struct return_view view;
	bool is_go;
	bool has_tail_calls; /* some function returns from outside its own body */
	bool hides_callers;  /* from the stack of an event at some return instruction */
};

/* No tail call reaches such a program, so it cannot have a gate. */
static inline bool is_sleepable(const struct probe *probe)
{
	const char *section = bpf_program__section_name(probe->program);
	const size_t length = strcspn(section, "/");

	return length > 2 && !strncmp(section + length - 2, ".s", 2);
}
