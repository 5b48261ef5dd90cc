#include "kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "kernel/btf.h"
#include "kernel/events/dynamic_events.h"
#include "kernel/events/perf_event.h"
#include "kernel/events/pmu.h"
#include "kernel/events/uprobe_multi.h"
#include "kernel/names.h"
#include "kernel/privileges.h"
#include "kernel/tracefs.h"

/* Hooks that every kernel has, and that seldom fire. */
#define QUIET_FUNCTION SYSCALL_PREFIX "sethostname"
#define QUIET_SYSTEM "task"
#define QUIET_TRACEPOINT "task_rename"

#define MAX_MODES_SIZE 4096

static int lacks(struct error *err, const char *message)
{
	fail(err, "%s", message);
	err->code = EOPNOTSUPP;
	return -1;
}

static int load_failed(struct error *err)
{
	fail_errno(err, "cannot load a program");
	if (err->code == EPERM || err->code == EACCES)
		return explain_denial(err);
	return error_hint(err,
			  "it needs a kernel built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
}

/* It returns 1, since 0 would hide the hit from other users of perf. Only fentry insists on 0. */
static int load_empty(enum bpf_prog_type type, int attach_type, u32 function_id)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = type != BPF_PROG_TYPE_TRACING },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .attach_btf_id = function_id);

	return bpf_prog_load(type, "btl_trial", "GPL", code, ARRAY_SIZE(code), &options);
}

/* Opens a disabled event on this thread, and attaches an empty program unless `type` is UNSPEC. */
static int try_event(struct perf_event_attr attr, const char *name, enum bpf_prog_type type,
		     struct error *err)
{
	AUTO_CLOSE int event = -1;
	AUTO_CLOSE int program = -1;

	attr.size = sizeof(attr);
	attr.disabled = 1;
	event = perf_open(&attr, 0, -1, 0);
	if (event < 0 && (errno == EPERM || errno == EACCES)) {
		fail_errno(err, "cannot open %s", name);
		return explain_denial(err);
	}
	if (event < 0)
		return perf_open_failed(&attr, name, err);
	if (type == BPF_PROG_TYPE_UNSPEC)
		return 0;
	program = load_empty(type, 0, 0);
	if (program < 0)
		return load_failed(err);
	if (type != BPF_PROG_TYPE_PERF_EVENT && !kernel_has(FEATURE_PERF_LINKS))
		return kernel_require(FEATURE_BASELINE, err);
	if (ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		return fail_errno(err, "cannot attach a program to %s", name);
	return 0;
}

/*
 * The newest thing that we depend on is a hash map without preallocation in a tracing program.
 * Before 6.1 the verifier WARNs at that, but for a perf_event program it only returns EINVAL.
 */
static int detect_baseline(struct error *err)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);
	AUTO_CLOSE int map = bpf_map_create(BPF_MAP_TYPE_HASH, "btl_trial", 4, 4, 1, &options);
	const struct bpf_insn code[] = {
		{ .code = BPF_LD | BPF_DW, .src_reg = BPF_PSEUDO_MAP_FD, .imm = map },
		{},
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int program = map < 0 ? -1 :
					   bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "btl_trial",
							 "GPL", code, ARRAY_SIZE(code), NULL);

	if (program < 0 && errno == EINVAL) {
		program = load_empty(BPF_PROG_TYPE_PERF_EVENT, 0, 0);
		if (program >= 0)
			return lacks(err, "this kernel is too old: Linux 6.1 or later is needed");
	}
	return program < 0 ? load_failed(err) : 0;
}

static int detect_target_filter(struct error *err)
{
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT,
				    BPF_FUNC_get_current_ancestor_cgroup_id, NULL) == 1)
		return 0;
	return lacks(err, "latency, profile and the calls of bpftrace-lite.h cannot run");
}

/* A kernel that supports these links fails only on the invalid event descriptor. */
static int detect_perf_links(struct error *err)
{
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_TRACEPOINT, 0, 0);

	if (program >= 0 && bpf_link_create(program, -1, BPF_PERF_EVENT, NULL) == -EBADF)
		return 0;
	return lacks(err, "programs cannot attach to kprobes, uprobes or classic tracepoints");
}

static int detect_bpf_output(struct error *err)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_BPF_OUTPUT };

	return try_event(attr, "bpf-output", BPF_PROG_TYPE_UNSPEC, err);
}

static int detect_lost_counts(struct error *err)
{
	struct perf_event_attr attr = perf_attr_dummy();

	attr.read_format = PERF_FORMAT_LOST;
	return perf_can_open(&attr) ? 0 : lacks(err, "a full ring's losses are not told by event");
}

static int detect_cpu_wide_events(struct error *err)
{
	const struct perf_event_attr attr = perf_attr_dummy();
	AUTO_CLOSE int event = perf_open(&attr, -1, sched_getcpu(), 0);

	return event < 0 ? perf_open_failed(&attr, "for a whole CPU", err) : 0;
}

static int confirm_kernel_memory(struct out *found, struct error *err)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = 1, .src_reg = 10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = 1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "btl_trial", "GPL",
					       code, ARRAY_SIZE(code), NULL);

	if (program < 0) {
		fail_errno(err, "cannot load a program that reads the kernel's memory");
		return explain_denial(err);
	}
	out_printf(found, "lockdown: %s", lockdown_mode() ?: "none seen");
	return 0;
}

static int detect_program_ids(struct error *err)
{
	u32 id;

	if (!bpf_prog_get_next_id(0, &id) || errno == ENOENT)
		return 0;
	fail_errno(err, "cannot list the BPF programs of others");
	return error_hint(err, "their names and source lines need root, or CAP_SYS_ADMIN");
}

static int detect_raw_tracepoints(struct error *err)
{
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0);
	AUTO_CLOSE int link = program < 0 ? -1 : bpf_raw_tracepoint_open(QUIET_TRACEPOINT, program);

	if (program < 0)
		return load_failed(err);
	return link < 0 ? fail_errno(err, "cannot attach to " QUIET_TRACEPOINT) : 0;
}

static int detect_tracepoints(struct error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };

	if (tracefs_event_id(QUIET_SYSTEM, QUIET_TRACEPOINT, &attr.config, err))
		return -1;
	return try_event(attr, QUIET_TRACEPOINT, BPF_PROG_TYPE_TRACEPOINT, err);
}

static int detect_syscall_tracepoints(struct error *err)
{
	u64 id;

	if (!tracefs_event_id("syscalls", "sys_enter_read", &id, err))
		return 0;
	if (err->code != ENOENT)
		return -1;
	return lacks(err, "this kernel has no tracepoint for each system call");
}

static int detect_kprobes(struct error *err)
{
	return pmu_type("kprobe") < 0 ? lacks(err, "this kernel has no kprobes") : 0;
}

static int confirm_kprobes(struct out *found, struct error *err)
{
	const struct perf_event_attr attr = { .type = pmu_type("kprobe"),
					      .kprobe_func = (uintptr_t)QUIET_FUNCTION };

	if (read_number("/proc/sys/debug/kprobes-optimization", 1) == 0)
		out_string(found, "slow: sysctl debug.kprobes-optimization is 0");
	return try_event(attr, "a kprobe", BPF_PROG_TYPE_KPROBE, err);
}

/* A kernel that supports these links fails only when it looks up the function. */
static int detect_kprobe_multi(struct error *err)
{
	const char *name = "no such function";
	LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi = { .cnt = 1, .syms = &name });
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI, 0);

	if (program >= 0 && bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options) == -ESRCH)
		return 0;
	return lacks(err, "a wildcard cannot attach to its kernel functions all at once");
}

/* Some kernels load an fentry program and then cannot attach it, so try both. */
static int detect_fentry(struct error *err)
{
	const struct btf *btf = kernel_btf(err);
	const int id = btf ? btf__find_by_name_kind(btf, QUIET_FUNCTION, BTF_KIND_FUNC) : -1;
	AUTO_CLOSE int program =
		id < 0 ? -1 : load_empty(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, id);
	AUTO_CLOSE int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);
	const bool forbidden = errno == EPERM;
	AUTO_CLOSE int other = -1;

	if (link >= 0)
		return 0;
	/* Without privileges nothing loads, which says nothing about fentry. */
	other = load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0);
	if (other < 0)
		return fail_errno(err, "cannot load a program");
	if (id < 0)
		return lacks(err, "this kernel has no BTF, which fentry needs");
	return lacks(err, forbidden ? "this kernel forbids fentry programs" :
				      "this kernel has no fentry");
}

bool kernel_allows_fentry_on(u32 function_id, bool at_return)
{
	AUTO_CLOSE int program = load_empty(
		BPF_PROG_TYPE_TRACING, at_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY, function_id);

	return program >= 0;
}

/* No trial is quick and sure. If the mode that was chosen at boot is hidden, assume the worst. */
static int detect_unpreempted(struct error *err)
{
	AUTO(out_free) struct out modes = {};
	struct utsname kernel = {};

	uname(&kernel);
	if (!strstr(kernel.version, "PREEMPT"))
		return 0;
	if (strstr(kernel.version, "PREEMPT_DYNAMIC")) {
		AUTO_CLOSE int debugfs = mount_detached("debugfs");

		read_file(debugfs, "sched/preempt", MAX_MODES_SIZE, &modes);
	}
	if (strstr(out_text(&modes), "(none)") || strstr(out_text(&modes), "(voluntary)"))
		return 0;
	return lacks(err, "this kernel may preempt a program, and skips its hits meanwhile");
}

static int detect_uprobes(struct error *err)
{
	if (pmu_type("uprobe") >= 0)
		return 0;
	lacks(err, "this kernel has no uprobes");
	return error_hint(err, "they need a kernel built with CONFIG_UPROBE_EVENTS");
}

/* The probe is on our own ELF header, which is mapped but never runs. */
static int confirm_uprobes(struct out *found, struct error *err)
{
	const struct perf_event_attr attr = { .type = pmu_type("uprobe"),
					      .uprobe_path = (uintptr_t) "/proc/self/exe" };

	(void)found;
	return try_event(attr, "a uprobe", BPF_PROG_TYPE_KPROBE, err);
}

/* A kernel that supports these links fails only because "/" is not a regular file. */
static int detect_uprobe_multi(struct error *err)
{
	const struct uprobe_multi root = { .path = "/", .offsets = &(u64){ 0 }, .count = 1 };
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0);

	if (program >= 0 && uprobe_multi_link(program, &root) < 0 && errno == EBADF)
		return 0;
	return lacks(err, "a wildcard cannot attach to its user functions all at once");
}

/* The first kernels with these links served one thread. The fix also began to refuse pid -1. */
static int detect_uprobe_multi_threads(struct error *err)
{
	const struct uprobe_multi nobody = {
		.path = "/", .offsets = &(u64){ 0 }, .count = 1, .pid = -1
	};
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0);

	if (kernel_has(FEATURE_UPROBE_MULTI) && uprobe_multi_link(program, &nobody) < 0 &&
	    errno == EINVAL)
		return 0;
	return lacks(err, "one link cannot serve all the threads of one process");
}

static int detect_uprobe_definitions(struct error *err)
{
	if (dynamic_events_writable(DYNAMIC_UPROBES))
		return 0;
	return lacks(err, "tracefs cannot be written, so new processes get their uprobes late");
}

/* The scheduler swaps the events of related tasks, unless one of them has PERF_SAMPLE_READ. */
static int detect_unswapped_inherit(struct error *err)
{
	struct perf_event_attr attr = perf_attr_dummy();

	attr.inherit = 1;
	attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	if (perf_can_open(&attr))
		return 0;
	return lacks(err, "processes that fork in quick succession may miss uprobes for a moment");
}

static int confirm_timer_samples(struct out *found, struct error *err)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = NS_PER_SECOND };

	out_printf(found, "up to %lld Hz, and %lld frames",
		   read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0),
		   read_number("/proc/sys/kernel/perf_event_max_stack", 0));
	return try_event(attr, "cpu-clock", BPF_PROG_TYPE_PERF_EVENT, err);
}

/* Some PMUs cannot tell the kernel from user code, and some users may sample only the latter. */
static int detect_hardware_pmu(struct error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_HARDWARE,
					.config = PERF_COUNT_HW_CPU_CYCLES,
					.sample_period = NS_PER_SECOND };

	if (perf_can_open(&attr))
		return 0;
	attr.exclude_kernel = 1;
	return try_event(attr, "cycles", BPF_PROG_TYPE_UNSPEC, err);
}

static const struct feature_probe {
	const char *name;
	/* The quick test, made at the start of a run. NULL where every kernel has the feature. */
	int (*detect)(struct error *err);
	/* For `check` only: how to get what detect() found lacking, and a further test. */
	const char *remedy;
	int (*confirm)(struct out *found, struct error *err);
} probes[FEATURE_COUNT] = {
	[FEATURE_BASELINE] = { "Linux 6.1 features", .detect = detect_baseline,
			       .remedy = "without them, only -e, -F and some scripts work" },
	[FEATURE_TARGET_FILTER] = { "target filter", .detect = detect_target_filter },
	[FEATURE_PERF_LINKS] = { "perf links", .detect = detect_perf_links },
	[FEATURE_BPF_OUTPUT] = { "script output", .detect = detect_bpf_output },
	[FEATURE_LOST_COUNTS] = { "losses by event", .detect = detect_lost_counts,
				  .remedy = "that needs Linux 6.0" },
	[FEATURE_CPU_WIDE_EVENTS] = { "CPU-wide events", .detect = detect_cpu_wide_events },
	[FEATURE_KERNEL_MEMORY] = { "kernel memory", .confirm = confirm_kernel_memory },
	[FEATURE_PROGRAM_IDS] = { "others' programs", .detect = detect_program_ids },
	[FEATURE_RAW_TRACEPOINTS] = { "raw tracepoints", .detect = detect_raw_tracepoints },
	[FEATURE_TRACEPOINTS] = { "tracepoints", .detect = detect_tracepoints },
	[FEATURE_SYSCALL_TRACEPOINTS] = { "syscall tracepoints",
					  .detect = detect_syscall_tracepoints,
					  .remedy = "use raw_tp/sys_enter, or a kernel with "
						    "CONFIG_FTRACE_SYSCALLS" },
	[FEATURE_KPROBES] = { "kprobes", .detect = detect_kprobes,
			      .remedy = "use tracepoints, or a kernel with CONFIG_KPROBE_EVENTS",
			      .confirm = confirm_kprobes },
	[FEATURE_KPROBE_MULTI] = { "kprobe.multi", .detect = detect_kprobe_multi,
				   .remedy = "that needs Linux 5.18, built with CONFIG_FPROBE" },
	[FEATURE_FENTRY] = { "fentry and fexit", .detect = detect_fentry,
			     .remedy = "use kprobes, or a kernel with BTF and "
				       "CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS that allows it" },
	[FEATURE_UNPREEMPTED] = { "unpreempted probes", .detect = detect_unpreempted,
				  .remedy = "entry/, return/ and latency choose probes that it "
					    "cannot preempt" },
	[FEATURE_UPROBES] = { "uprobes and USDT", .detect = detect_uprobes,
			      .confirm = confirm_uprobes },
	[FEATURE_UPROBE_MULTI] = { "uprobe.multi", .detect = detect_uprobe_multi,
				   .remedy = "that needs Linux 6.6" },
	[FEATURE_UPROBE_MULTI_THREADS] = { "uprobe.multi by pid",
					   .detect = detect_uprobe_multi_threads,
					   .remedy = "that needs Linux 6.10, or a later 6.6" },
	[FEATURE_UPROBE_DEFINITIONS] = { "inherited uprobes", .detect = detect_uprobe_definitions,
					 .remedy =
						 "run as root, with /sys/kernel/tracing writable" },
	[FEATURE_UNSWAPPED_INHERIT] = { "exact inheritance", .detect = detect_unswapped_inherit,
					.remedy = "that needs Linux 6.12" },
	[FEATURE_TIMER_SAMPLES] = { "timer samples", .confirm = confirm_timer_samples },
	[FEATURE_HARDWARE_PMU] = { "hardware PMU", .detect = detect_hardware_pmu },
};

/* Why the feature is missing, or NULL if it is present. */
static const struct error *why_missing(enum feature feature)
{
	static struct {
		bool tried;
		struct error *why;
	} results[FEATURE_COUNT];
	static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	struct error why;

	pthread_mutex_lock(&lock);
	if (!results[feature].tried && probes[feature].detect && probes[feature].detect(&why)) {
		results[feature].why = NEW(struct error);
		*results[feature].why = why;
	}
	results[feature].tried = true;
	pthread_mutex_unlock(&lock);
	return results[feature].why;
}

bool kernel_has(enum feature feature)
{
	return !why_missing(feature);
}

int kernel_require(enum feature feature, struct error *err)
{
	if (kernel_has(feature))
		return 0;
	*err = *why_missing(feature);
	return -1;
}

int kernel_require_basic(enum feature feature, struct error *err)
{
	if (kernel_has(FEATURE_BASELINE) || kernel_has(feature))
		return 0;
	kernel_require(FEATURE_BASELINE, err);
	if (err->code == EOPNOTSUPP)
		error_hint(err, "`bpftrace-lite check` shows what works on this one");
	return -1;
}

const char *feature_name(enum feature feature)
{
	return probes[feature].name;
}

int feature_examine(enum feature feature, struct out *found, struct error *err)
{
	const struct feature_probe *probe = &probes[feature];

	if (!kernel_require(feature, err))
		return probe->confirm ? probe->confirm(found, err) : 0;
	return probe->remedy && err->code == EOPNOTSUPP ? error_hint(err, "%s", probe->remedy) : -1;
}

bool kernel_is_at_least(const char *release)
{
	struct utsname kernel = {};

	uname(&kernel);
	return strverscmp(kernel.release, release) >= 0;
}
