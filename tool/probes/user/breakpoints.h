/* Planting uprobes: in the target alone if the run has one, and otherwise everywhere. */
#pragma once

#include "probes/planting/breakpoint_set.h"
#include "probes/probe.h"

/* Opens probe->binary, sets *path for messages, and returns the part of the target after it. */
const char *breakpoints_open_binary(struct probe *probe, char **path, struct error *err);

/* Before loading: readies a program that breakpoints_plant() will be given. */
void breakpoints_prepare(struct probe *probe, struct bpf_program *program);

/*
 * Runs `program` at these places of the file `binary`; with `uretprobe`, when the function that
 * starts there returns, by the kernel's return probe. Returns how many were refused, with errno
 * set. A process that joins the target later gets its breakpoints in the order of these calls.
 *
 * Under a target each call makes a fork dearer, and so does each distinct cookie unless the program
 * includes bpftrace-lite/cookies.h.
 */
size_t breakpoints_plant(struct probe *probe, int binary, const struct bpf_program *program,
			 const breakpoint_list *breakpoints, bool uretprobe);
