#include "probes/guard/syscall_filter.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/btf.h"
#include "kernel/features.h"
#include "probes/emit.h"
#include "probes/kinds/function.h"
#include "records/schema/number_names.h"

/* Past this, attaching to each call takes longer than it saves the others. */
#define FEW_CALLS 32

#define MAX_CALLS 1024
#define NUMBER_OFFSET 8 /* in the context */

/* Where a task says that its call is a 32-bit one, which has another number. */
#if defined(__aarch64__)
#define COMPAT_MEMBER "thread_info.flags"
#define COMPAT_BIT (1 << 22)
#else
#define COMPAT_MEMBER "thread_info.status"
#define COMPAT_BIT 0x2
#endif

struct syscall_filter {
	struct intern numbers; /* by tracepoint */
	u64 wanted[MAX_CALLS / 64];
	s16 compat_offset;
	bool at_return;
	bool has_others; /* sites whose calls are newer than the tool */
};

static bool are_all_calls(const site_list *sites, bool at_return)
{
	vec_for_each(site, sites)
		if (!syscall_of_tracepoint(site->name, at_return))
			return false;
	return sites->count;
}

static void learn_numbers(struct syscall_filter *filter)
{
	struct syscall_name call;

	for (size_t i = 0; syscall_at(i, &call); i++) {
		AUTO_FREE char *name = syscall_tracepoint(call.name, filter->at_return);

		if (call.number < MAX_CALLS)
			intern_bytes(&filter->numbers, name, strlen(name))->value = call.number;
	}
}

/* Only kernels that let such programs sleep, from 7.2 on, run them with preemption enabled. */
static bool may_preempt_own_tracepoints(void)
{
	return !kernel_has(FEATURE_UNPREEMPTED) &&
	       kernel_defines_function("trace_call_bpf_faultable");
}

void syscall_filter_plan(struct probe *probe)
{
	const bool at_return = are_all_calls(&probe->sites, true);
	struct syscall_filter *filter;
	s64 compat_offset;

	if (!(probe->takes_any_mechanism || function_has_form(probe)) ||
	    !(at_return || are_all_calls(&probe->sites, false)) ||
	    (probe->sites.count <= FEW_CALLS && !may_preempt_own_tracepoints()))
		return;
	compat_offset = kernel_member_offset("task_struct", COMPAT_MEMBER);
	if (compat_offset < 0)
		return;
	filter = probe->syscalls = NEW(struct syscall_filter);
	filter->at_return = at_return;
	filter->compat_offset = (s16)compat_offset;
	learn_numbers(filter);
	vec_for_each(site, &probe->sites) {
		const s64 number = syscall_filter_number(probe, site);

		if (number < 0)
			filter->has_others = true;
		else
			filter->wanted[number / 64] |= 1ULL << number % 64;
	}
}

/* With the call's number in r2. Returns the jump that is taken if this word has it. */
static size_t emit_word_test(insn_list *code, u32 index, u64 word)
{
	size_t elsewhere, found;

	emit_with_register(code, BPF_MOV, BPF_REG_3, BPF_REG_2);
	emit_with_number(code, BPF_SUB, BPF_REG_3, (s32)index * 64);
	elsewhere = emit_jump(code, BPF_JGE, BPF_REG_3, 64);
	emit_wide(code, BPF_REG_4, 0, word, word >> 32);
	emit_with_register(code, BPF_RSH, BPF_REG_4, BPF_REG_3);
	found = emit_jump(code, BPF_JSET, BPF_REG_4, 1);
	land(code, elsewhere);
	return found;
}

void syscall_filter_emit(const struct probe *probe, insn_list *code)
{
	const struct syscall_filter *filter = probe->syscalls;
	jump_list to_wanted = {};
	size_t to_leave, to_program;

	if (!filter)
		return;
	emit_with_register(code, BPF_MOV, BPF_REG_6, BPF_REG_1);
	/* The record of a call without parameters ends after these four bytes. */
	emit(code, BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, NUMBER_OFFSET, 0);
	for (u32 i = 0; i < ARRAY_SIZE(filter->wanted); i++)
		if (filter->wanted[i])
			vec_push(&to_wanted, emit_word_test(code, i, filter->wanted[i]));
	/* Only the link to a call's own tracepoint has a cookie. */
	if (filter->has_others) {
		emit_call(code, BPF_FUNC_get_attach_cookie);
		vec_push(&to_wanted, emit_jump(code, BPF_JNE, BPF_REG_0, 0));
	}
	to_leave = emit_jump(code, BPF_JA, 0, 0);
	land_all(code, &to_wanted);
	emit_call(code, BPF_FUNC_get_current_task_btf);
	emit(code, BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_0, filter->compat_offset, 0);
	emit_with_number(code, BPF_AND, BPF_REG_0, COMPAT_BIT);
	to_program = emit_jump(code, BPF_JEQ, BPF_REG_0, 0);
	land(code, to_leave);
	emit_with_number(code, BPF_MOV, BPF_REG_0, 1); /* 0 would hide the hit from perf */
	emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	land(code, to_program);
	emit_with_register(code, BPF_MOV, BPF_REG_1, BPF_REG_6);
}

s64 syscall_filter_number(const struct probe *probe, const struct probe_site *site)
{
	const struct interned *known =
		probe->syscalls ?
			intern_find(&probe->syscalls->numbers, site->name, strlen(site->name)) :
			NULL;

	return known ? (s64)known->value : -1;
}

const char *syscall_filter_tracepoint(const struct probe *probe)
{
	return probe->syscalls->at_return ? "raw_syscalls/sys_exit" : "raw_syscalls/sys_enter";
}

void syscall_filter_free(struct probe *probe)
{
	if (probe->syscalls)
		intern_free(&probe->syscalls->numbers);
	free(TAKE(probe->syscalls));
}
