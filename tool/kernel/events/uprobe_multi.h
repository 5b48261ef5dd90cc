/* The uprobe links of Linux 6.6, which the oldest libbpf that we build with lacks. */
#pragma once

#include "base/types.h"

/* The kernel's number for BPF_TRACE_UPROBE_MULTI, which older headers lack. */
#define ATTACH_UPROBE_MULTI 48

struct uprobe_multi {
	const char *path;
	const u64 *offsets, *semaphores, *cookies; /* the last two may be NULL */
	u32 count;
	u32 pid; /* 0 for every process */
	bool on_return;
};

/* One link for uprobes at many offsets of a file. Returns -1 with errno set on failure. */
int uprobe_multi_link(int program, const struct uprobe_multi *uprobes);
