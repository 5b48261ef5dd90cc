/* The trials of `check` that concern probes and events. Each event watches this process alone. */
#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "base/files/file.h"
#include "base/guard.h"
#include "cli/commands/check_trials.h"
#include "kernel/events/perf_event.h"
#include "kernel/features.h"
#include "kernel/names.h"
#include "kernel/privileges.h"
#include "kernel/tracefs.h"

/* Things that every kernel has, and that seldom happen. */
#define QUIET_FUNCTION SYSCALL_PREFIX "sethostname"
#define QUIET_SYSTEM "task"
#define QUIET_TRACEPOINT "task_rename"

/* It returns 1, which hides no hit from other users of perf. */
static int load_empty(enum bpf_prog_type type, struct error *err)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	const int program = bpf_prog_load(type, "btl_trial", "GPL", code, ARRAY_SIZE(code), NULL);

	if (program >= 0)
		return program;
	fail_errno(err, "cannot load a program");
	if (err->code == EPERM || err->code == EACCES)
		return explain_denial(err);
	return error_hint(err,
			  "it needs a kernel built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
}

/* BPF_PROG_TYPE_UNSPEC attaches nothing. */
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
	program = load_empty(type, err);
	if (program < 0)
		return -1;
	if (ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		return fail_errno(err, "cannot attach a program to %s", name);
	return 0;
}

static int try_output(struct out *found, struct error *err)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_BPF_OUTPUT };

	(void)found;
	return try_event(attr, "bpf-output", BPF_PROG_TYPE_UNSPEC, err);
}

static int try_raw_tracepoints(struct out *found, struct error *err)
{
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT, err);
	AUTO_CLOSE int link = program < 0 ? -1 : bpf_raw_tracepoint_open(QUIET_TRACEPOINT, program);

	(void)found;
	if (program < 0)
		return -1;
	return link < 0 ? fail_errno(err, "cannot attach to " QUIET_TRACEPOINT) : 0;
}

static int try_tracepoints(struct out *found, struct error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };

	(void)found;
	if (tracefs_event_id(QUIET_SYSTEM, QUIET_TRACEPOINT, &attr.config, err))
		return -1;
	return try_event(attr, QUIET_TRACEPOINT, BPF_PROG_TYPE_TRACEPOINT, err);
}

static int try_syscall_tracepoints(struct out *found, struct error *err)
{
	u64 id;

	(void)found;
	if (!tracefs_event_id("syscalls", "sys_enter_read", &id, err))
		return 0;
	if (err->code != ENOENT)
		return -1;
	fail(err, "this kernel has no tracepoint for each system call");
	return error_hint(err, "use raw_tp/sys_enter, or a kernel with CONFIG_FTRACE_SYSCALLS");
}

static int try_kprobes(struct out *found, struct error *err)
{
	const struct perf_event_attr attr = { .type = probe_pmu_type("kprobe"),
					      .kprobe_func = (uintptr_t)QUIET_FUNCTION };

	if (trial_kprobes(err))
		return error_hint(err, "use tracepoints, or a kernel with CONFIG_KPROBE_EVENTS");
	if (try_event(attr, "a kprobe", BPF_PROG_TYPE_KPROBE, err))
		return -1;
	if (read_number("/proc/sys/debug/kprobes-optimization", 1) == 0)
		out_string(found, "slow: sysctl debug.kprobes-optimization is 0");
	return 0;
}

static int try_kprobe_multi(struct out *found, struct error *err)
{
	(void)found;
	if (trial_kprobe_multi())
		return 0;
	fail(err, "a wildcard cannot attach to its kernel functions all at once");
	return error_hint(err, "that needs Linux 5.18, built with CONFIG_FPROBE");
}

static int try_fentry(struct out *found, struct error *err)
{
	(void)found;
	if (!trial_fentry(err))
		return 0;
	return error_hint(err, "use kprobes, or a kernel with BTF and "
			       "CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS that allows it");
}

/* The probe is on our own ELF header, which is mapped but never runs. */
static int try_uprobes(struct out *found, struct error *err)
{
	const struct perf_event_attr attr = { .type = probe_pmu_type("uprobe"),
					      .uprobe_path = (uintptr_t) "/proc/self/exe" };

	(void)found;
	return trial_uprobes(err) ?: try_event(attr, "a uprobe", BPF_PROG_TYPE_KPROBE, err);
}

static int try_uprobe_multi(struct out *found, struct error *err)
{
	(void)found;
	if (trial_uprobe_multi())
		return 0;
	fail(err, "a wildcard cannot attach to its user functions all at once");
	return error_hint(err, "that needs Linux 6.6");
}

static int try_timer(struct out *found, struct error *err)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = NS_PER_SECOND };

	out_printf(found, "up to %lld Hz, and %lld frames",
		   read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0),
		   read_number("/proc/sys/kernel/perf_event_max_stack", 0));
	return try_event(attr, "cpu-clock", BPF_PROG_TYPE_PERF_EVENT, err);
}

static int try_pmu(struct out *found, struct error *err)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_HARDWARE,
					      .config = PERF_COUNT_HW_CPU_CYCLES,
					      .sample_period = NS_PER_SECOND };

	(void)found;
	return try_event(attr, "cycles", BPF_PROG_TYPE_UNSPEC, err);
}

const struct trial probe_trials[] = {
	{ "script output", try_output, TRIAL_PRIVILEGED | TRIAL_ESSENTIAL },
	{ "raw tracepoints", try_raw_tracepoints, TRIAL_PRIVILEGED | TRIAL_ESSENTIAL },
	{ "tracepoints", try_tracepoints, TRIAL_PRIVILEGED },
	{ "syscall tracepoints", try_syscall_tracepoints, TRIAL_PRIVILEGED },
	{ "kprobes", try_kprobes, TRIAL_PRIVILEGED },
	{ "kprobe.multi", try_kprobe_multi, TRIAL_PRIVILEGED },
	{ "fentry and fexit", try_fentry, TRIAL_PRIVILEGED },
	{ "uprobes and USDT", try_uprobes, TRIAL_PRIVILEGED },
	{ "uprobe.multi", try_uprobe_multi, TRIAL_PRIVILEGED },
	{ "timer samples", try_timer, TRIAL_PRIVILEGED },
	{ "hardware PMU", try_pmu, TRIAL_PRIVILEGED },
	{},
};
