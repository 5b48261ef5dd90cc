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

/* One link for uprobes at many offsets of a file. `pid` 0 is everyone. -1 with errno on failure. */
int uprobe_multi_link(int program, const char *path, const u64 *offsets, u32 count, int pid,
		      bool on_return);
