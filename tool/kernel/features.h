/*
 * What the running kernel supports. A feature is learnt by trying it and never from a version
 * number, so backports count. Each is tried at most once, when first asked for. To add one, give
 * it a name here and a row in the table of features.c.
 */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

/* In the order that `check` prints. */
enum feature {
	/*
	 * The oldest kernel that is fully supported: Linux 6.1. On one that lacks it, the next
	 * three tell what still works.
	 */
	FEATURE_BASELINE,
	FEATURE_TARGET_FILTER, /* the helpers with which the header's calls test the run's target */
	FEATURE_PERF_LINKS,    /* BPF links to kprobes, uprobes and classic tracepoints */
	FEATURE_LOST_COUNTS,   /* PERF_FORMAT_LOST */
	FEATURE_BPF_OUTPUT,
	FEATURE_CPU_WIDE_EVENTS,
	FEATURE_KERNEL_MEMORY,
	FEATURE_PROGRAM_IDS, /* listing and opening the BPF programs of others */
	FEATURE_RAW_TRACEPOINTS,
	FEATURE_TRACEPOINTS,
	FEATURE_SYSCALL_TRACEPOINTS,
	FEATURE_KPROBES,
	FEATURE_KPROBE_MULTI,
	FEATURE_FENTRY,
	FEATURE_UNPREEMPTED, /* no program is skipped because another task was preempted in it */
	FEATURE_UPROBES,
	FEATURE_UPROBE_MULTI,
	FEATURE_UPROBE_MULTI_THREADS, /* a link for one process serves all its threads */
	FEATURE_UPROBE_DEFINITIONS,   /* tracefs may be written */
	FEATURE_UNSWAPPED_INHERIT,    /* inherited events can be kept with their own tasks */
	FEATURE_TIMER_SAMPLES,
	FEATURE_HARDWARE_PMU,
	FEATURE_COUNT
};

bool kernel_has(enum feature feature);

/* The same, with the reason why not. err->code is EOPNOTSUPP if the kernel lacks the feature. */
int kernel_require(enum feature feature, struct error *err);

/*
 * For a feature that is part of the baseline. If it is missing, the error is the one short refusal
 * that names the kernel needed. On a current kernel all such features share one trial.
 */
int kernel_require_basic(enum feature feature, struct error *err);

const char *feature_name(enum feature feature);

/*
 * kernel_require() for `check`. It also makes the tests that are too slow for a launch, says how to
 * get a missing feature, and may append details of a present one to `found`.
 */
int feature_examine(enum feature feature, struct out *found, struct error *err);

/*
 * Whether the verifier accepts an fentry or fexit program for this function. A variadic one fails,
 * say, and one that never returns takes no fexit.
 */
bool kernel_allows_fentry_on(u32 function_id, bool at_return);

/* For the few differences that no trial can find. `release` is the start of uname's: "7.3". */
bool kernel_is_at_least(const char *release);
