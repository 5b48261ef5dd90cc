#include "probes/kinds/function.h"

#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "bpftrace-lite/probe_abi.h"
#include "kernel/btf.h"
#include "kernel/features.h"
#include "probes/arguments/result_type.h"
#include "probes/sections.h"
#include "script/object/globals.h"

static int suggest_tracepoints(struct error *err)
{
	return error_hint(err, "tracepoints work here, and system calls as syscall:NAME in "
			       "SEC(\"entry/...\") and `latency`; `bpftrace-lite list` shows them");
}

int function_require_family(const struct probe *probe, struct error *err)
{
	const bool wants_kprobes = probe->kind->family == &kprobe_family;

	if (!kernel_require(wants_kprobes ? FEATURE_KPROBES : FEATURE_FENTRY, err))
		return 0;
	if (err->code != EOPNOTSUPP)
		return -1;
	if (!kernel_has(wants_kprobes ? FEATURE_FENTRY : FEATURE_KPROBES))
		return suggest_tracepoints(err);
	return error_hint(err, "it has %s; SEC(\"entry/%s\") with ON_ENTRY() works with either",
			  wants_kprobes ? "fentry" : "kprobes", probe->target);
}

char *syscall_tracepoint(const char *call, bool returns)
{
	/* Tracepoints are named after the kernel's functions: stat's is sys_enter_newstat. */
	static const char *const renamed[] = { "stat", "lstat", "fstat", "fstatat", "uname" };
	const char *prefix = "";

	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (!strcmp(call, renamed[i]))
			prefix = "new";
	if (!strcmp(call, "sendfile"))
		call = "sendfile64";
	else if (!strcmp(call, "umount2"))
		call = "umount";
	return xasprintf("syscalls/sys_%s_%s%s", returns ? "exit" : "enter", prefix, call);
}

const char *syscall_of_tracepoint(const char *tracepoint, bool returns)
{
	const char *prefix = returns ? "syscalls/sys_exit_" : "syscalls/sys_enter_";

	return starts_with(tracepoint, prefix) ? tracepoint + strlen(prefix) : NULL;
}

static int prepare_syscall(struct probe *probe, const char *calls, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(calls);
	AUTO(out_free) struct out target = {};

	for (char *rest = copy, *call; (call = strsep(&rest, ","));) {
		AUTO_FREE char *name = syscall_tracepoint(call, probe_is(probe, PROBE_RETURN));

		out_printf(&target, "%s%s", name, rest ? "," : "");
	}
	probe->takes_any_mechanism = true;
	return probe_become(probe, "tracepoint", out_text(&target), err);
}

/*
 * fentry is cheaper and misses no returns. But a wildcard would need a load for each function, and
 * a kernel that preempts programs skips most hits under load.
 */
static bool fentry_suits(const char *function)
{
	struct error ignored;
	int id;

	if (is_wildcard(function) || !kernel_has(FEATURE_UNPREEMPTED) ||
	    !kernel_has(FEATURE_FENTRY))
		return false;
	id = btf__find_by_name_kind(kernel_btf(&ignored), function, BTF_KIND_FUNC);
	/* The stricter trial, so that an entry and its return get the same kind of probe. */
	return id > 0 && kernel_allows_fentry_on(id, true);
}

static int choose_mechanism(const struct probe *probe, enum probe_mechanism *mechanism,
			    struct error *err)
{
	*mechanism = probe->options->mechanism;
	if (*mechanism != MECHANISM_ANY)
		return 0;
	if (kernel_has(FEATURE_KPROBES)) {
		*mechanism = fentry_suits(probe->target) ? MECHANISM_FENTRY : MECHANISM_KPROBE;
		return 0;
	}
	*mechanism = MECHANISM_FENTRY;
	if (!kernel_require(FEATURE_FENTRY, err))
		return 0;
	if (err->code != EOPNOTSUPP)
		return -1;
	fail(err, "cannot probe %s: this kernel has no kprobes, and allows no fentry programs",
	     probe->target);
	err->code = EOPNOTSUPP;
	return suggest_tracepoints(err);
}

static int prepare_function(struct probe *probe, struct error *err)
{
	const bool returns = probe_is(probe, PROBE_RETURN);
	const char *target = probe->target;
	enum probe_mechanism mechanism;

	if (starts_with(target, SYSCALL_TARGET))
		return prepare_syscall(probe, target + strlen(SYSCALL_TARGET), err);
	if (strchr(target, ':'))
		return probe_become(probe, returns ? "uretprobe" : "uprobe", target, err);
	if (choose_mechanism(probe, &mechanism, err))
		return -1;
	probe->takes_any_mechanism = true;
	if (mechanism == MECHANISM_FENTRY)
		return probe_become(probe, returns ? "fexit" : "fentry", target, err);
	return probe_become(probe, returns ? "kretprobe" : "kprobe", target, err);
}

/* Only the low bytes of the register are the result, and the rest is whatever was there. */
static void set_result_size(const struct probe *probe)
{
	AUTO_FREE char *name = xasprintf(BTL_RESULT_SIZE_PREFIX "%s", probe_name(probe));
	struct result_type type;
	s8 size;

	if (probe->kind->family->hook != HOOK_FUNCTION || !probe_is(probe, PROBE_RETURN) ||
	    probe_is(probe, PROBE_SYSCALL) || !probe->target ||
	    !global_find(&probe->script->globals, name, NULL) ||
	    !kernel_result_type(probe->target, &type))
		return;
	size = (s8)(type.is_signed ? -type.size : type.size);
	global_set(&probe->script->globals, name, &size, sizeof(size));
	result_type_show(probe, type);
}

bool function_has_form(const struct probe *probe)
{
	AUTO_FREE char *name = xasprintf(BTL_FORM_PREFIX "%s", probe_name(probe));

	return global_find(&probe->script->globals, name, NULL);
}

void function_set_form(const struct probe *probe)
{
	AUTO_FREE char *name = xasprintf(BTL_FORM_PREFIX "%s", probe_name(probe));
	u8 form = BTL_FORM_REGISTERS;

	if (probe->kind->family->type == BPF_PROG_TYPE_TRACING)
		form = BTL_FORM_TRAMPOLINE;
	else if (probe->kind->family->type == BPF_PROG_TYPE_TRACEPOINT)
		form = BTL_FORM_SYSCALL;
	global_set(&probe->script->globals, name, &form, sizeof(form));
	set_result_size(probe);
	if (probe->options->two_probes)
		result_type_show(probe, (struct result_type){});
}

const struct probe_family function_family = {
	.example = "vfs_read",
	.prepare = prepare_function,
};
