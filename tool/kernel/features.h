/* The ways of probing that this kernel allows, learnt by trying each once. */
#pragma once

#include "base/error.h"

/* The kernel's number for BPF_TRACE_UPROBE_MULTI, which older headers lack. */
#define ATTACH_UPROBE_MULTI 48

/* Each returns 0 if the way is open. If the kernel lacks it, err->code is EOPNOTSUPP. */
int trial_kprobes(struct error *err);
int trial_uprobes(struct error *err);
int trial_fentry(struct error *err);

bool trial_kprobe_multi(void);
bool trial_uprobe_multi(void);

/* Whether the verifier takes an fentry program for this function: not for a variadic one, say. */
bool trial_fentry_for(u32 function_id);

/* The perf_event_attr.type of "kprobe" or "uprobe", or -1. */
int probe_pmu_type(const char *name);

struct uprobe_multi {
	const char *path;
	const u64 *offsets, *semaphores, *cookies; /* the last two may be NULL */
	u32 count;
	u32 pid; /* 0 for every process */
	bool on_return;
};

/* One link for uprobes at many offsets of a file. Returns -1 with errno set on failure. */
int uprobe_multi_link(int program, const struct uprobe_multi *uprobes);
