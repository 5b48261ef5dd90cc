/* Planting uprobes: the one place that decides which processes get the breakpoints. */
#pragma once

#include "probes/probe.h"

struct breakpoint {
	u64 offset;    /* in the file */
	u64 semaphore; /* the file offset of a USDT probe's counter, or 0 */
	u64 cookie;    /* what bpf_get_attach_cookie() gives the program there */
};

typedef VEC(struct breakpoint) breakpoint_list;

/* Opens probe->binary, sets *path for messages, and returns the part of the target after it. */
const char *breakpoints_open_binary(struct probe *probe, char **path, struct error *err);

/* Before loading: readies a program that breakpoints_plant() will be given. */
void breakpoints_prepare(struct probe *probe, struct bpf_program *program);

/*
 * Runs `program` at these places of the file `binary`; with `uretprobe`, when the function that
 * starts there returns, by the kernel's return probe. Returns how many were refused, with errno
 * set.
 */
size_t breakpoints_plant(struct probe *probe, int binary, const struct bpf_program *program,
			 const breakpoint_list *breakpoints, bool uretprobe);
