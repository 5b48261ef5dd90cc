/* Breakpoints in one file that run one program, and attaching them without tracefs. */
#pragma once

#include "base/containers/vec.h"

struct breakpoint {
	u64 offset;    /* in the file */
	u64 semaphore; /* the file offset of a USDT probe's counter, or 0 */
	u64 cookie;    /* what bpf_get_attach_cookie() gives the program there */
};

typedef VEC(struct breakpoint) breakpoint_list;

struct breakpoint_set {
	int binary;
	int program; /* or -1, to plant breakpoints for the programs of others */
	breakpoint_list breakpoints;
	bool uretprobe;
	bool multi; /* the program was loaded for a multi-link */
};

/* Either may be -1. */
struct uprobe_link {
	int link, event;
};

typedef VEC(struct uprobe_link) uprobe_link_list;

#define EVERY_TASK (-1)
#define NO_LIVE_TASK 0 /* it plants nothing; not for a multi-link */

/*
 * Attaches the set in one task's address space. A multi-link needs the id of a process. Returns how
 * many breakpoints were refused, with errno set.
 */
size_t breakpoint_set_link(const struct breakpoint_set *set, int task, uprobe_link_list *links);

/* Each close waits for RCU. */
void uprobe_links_close(uprobe_link_list *links);
