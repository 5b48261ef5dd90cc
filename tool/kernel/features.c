#include "kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "kernel/btf.h"
#include "kernel/names.h"

#define UNTRIED (-1)

static int load_empty(enum bpf_prog_type type, int attach_type, u32 function_id)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .attach_btf_id = function_id);

	return bpf_prog_load(type, "btl_trial", "GPL", code, ARRAY_SIZE(code), &options);
}

int probe_pmu_type(const char *name)
{
	AUTO_FREE char *path = xasprintf("/sys/bus/event_source/devices/%s/type", name);

	return (int)read_number(path, -1);
}

static int unsupported(struct error *err)
{
	err->code = EOPNOTSUPP;
	return -1;
}

int trial_kprobes(struct error *err)
{
	if (probe_pmu_type("kprobe") >= 0)
		return 0;
	fail(err, "this kernel has no kprobes");
	return unsupported(err);
}

int trial_uprobes(struct error *err)
{
	if (probe_pmu_type("uprobe") >= 0)
		return 0;
	fail(err, "this kernel has no uprobes");
	error_hint(err, "they need a kernel built with CONFIG_UPROBE_EVENTS");
	return unsupported(err);
}

/* Some kernels load such a program and then cannot attach it. Returns an errno. */
static int attach_empty_fentry(void)
{
	struct error ignored;
	const struct btf *btf = kernel_btf(&ignored);
	/* Every kernel has it, and nothing calls it often. */
	const int id =
		btf ? btf__find_by_name_kind(btf, SYSCALL_PREFIX "sethostname", BTF_KIND_FUNC) : -1;
	AUTO_CLOSE int program = -1;
	AUTO_CLOSE int link = -1;

	if (id < 0)
		return ENODATA;
	program = load_empty(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, id);
	if (program >= 0)
		link = bpf_raw_tracepoint_open(NULL, program);
	return link < 0 ? errno : 0;
}

static bool may_load_programs(void)
{
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0);

	return program >= 0;
}

int trial_fentry(struct error *err)
{
	static int result = UNTRIED;

	if (result == UNTRIED)
		result = attach_empty_fentry();
	if (!result)
		return 0;
	if (!may_load_programs())
		return fail_errno(err, "cannot load a program");
	if (result == ENODATA)
		fail(err, "this kernel has no BTF, which fentry needs");
	else if (result == EPERM)
		fail(err, "this kernel forbids fentry programs");
	else
		fail(err, "this kernel has no fentry");
	return unsupported(err);
}

bool trial_fentry_for(u32 function_id)
{
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, function_id);

	return program >= 0;
}

/* A kernel that has these links gets as far as looking for the function. */
bool trial_kprobe_multi(void)
{
	const char *name = "no such function";
	LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi = { .cnt = 1, .syms = &name });
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI, 0);

	return program >= 0 &&
	       bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options) == -ESRCH;
}

int uprobe_multi_link(int program, const struct uprobe_multi *uprobes)
{
	/* The link_create member of union bpf_attr, as of Linux 6.6. */
	const struct {
		u32 program, target, attach_type, flags;
		u64 path, offsets, semaphores, cookies;
		u32 count, on_return, pid, padding;
	} attr = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)uprobes->path,
		.offsets = (uintptr_t)uprobes->offsets,
		.semaphores = (uintptr_t)uprobes->semaphores,
		.cookies = (uintptr_t)uprobes->cookies,
		.count = uprobes->count,
		.on_return = uprobes->on_return,
		.pid = uprobes->pid,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
}

/* A kernel that has these links gets as far as seeing that "/" is no regular file. */
bool trial_uprobe_multi(void)
{
	const struct uprobe_multi root = { .path = "/", .offsets = &(u64){ 0 }, .count = 1 };
	AUTO_CLOSE int program = load_empty(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0);

	return program >= 0 && uprobe_multi_link(program, &root) < 0 && errno == EBADF;
}
