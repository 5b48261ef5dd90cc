#include "probes/guard/prologue.h"

#include <bpf/bpf.h>

#include <bpftrace-lite/abi.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/emit.h"
#include "probes/guard/hooks.h"
#include "probes/guard/syscall_filter.h"
#include "probes/guard/task_ids.h"

/* The one value of the map probes->firings has these for each program. */
struct firings {
	u8 inside, outside;
};

enum {
	CONTEXT = BPF_REG_6,
	CONTROL = BPF_REG_7,
};

struct builder {
	insn_list code;
	jump_list to_inside, to_outside, to_ignored;
};

static void emit_control_member(insn_list *code, u8 reg, size_t offset)
{
	emit(code, BPF_LDX | BPF_MEM | BPF_W, reg, CONTROL, (s16)offset, 0);
}

static size_t emit_jump_by_register(insn_list *code, u8 comparison, u8 reg, u8 other)
{
	emit(code, BPF_JMP | comparison | BPF_X, reg, other, 0, 0);
	return code->count - 1;
}

/* Leaves unless the bit that r0 numbers is set, in a bitmap of the control block. */
static void emit_bit_test(struct builder *builder, size_t bitmap, u32 bits)
{
	insn_list *code = &builder->code;

	emit_with_register(code, BPF_MOV, BPF_REG_2, BPF_REG_0);
	emit_with_number(code, BPF_RSH, BPF_REG_2, 3);
	emit_with_number(code, BPF_AND, BPF_REG_2, (s32)(bits / 8 - 1));
	emit_with_register(code, BPF_ADD, BPF_REG_2, CONTROL);
	emit(code, BPF_LDX | BPF_MEM | BPF_B, BPF_REG_2, BPF_REG_2, (s16)bitmap, 0);
	emit_with_number(code, BPF_AND, BPF_REG_0, 7);
	emit_with_register(code, BPF_RSH, BPF_REG_2, BPF_REG_0);
	emit_with_number(code, BPF_AND, BPF_REG_2, 1);
	vec_push(&builder->to_outside, emit_jump(code, BPF_JEQ, BPF_REG_2, 0));
}

static void emit_cgroup_test(struct builder *builder, const struct btl_control *control)
{
	insn_list *code = &builder->code;

	emit_with_number(code, BPF_MOV, BPF_REG_1, (s32)control->cgroup_level);
	emit_call(code, BPF_FUNC_get_current_ancestor_cgroup_id);
	emit_wide(code, BPF_REG_2, 0, control->cgroup_id, control->cgroup_id >> 32);
	vec_push(&builder->to_outside, emit_jump_by_register(code, BPF_JNE, BPF_REG_0, BPF_REG_2));
}

/* The test of btl_wanted(), for this run's kind of target. It falls through inside the target. */
static void emit_target_test(struct builder *builder, const struct probe *probe)
{
	const struct btl_control *control = probe->host->control;
	const u32 filter = probe->script->sees_everyone && !probe->is_guarded ? 0 : control->filter;
	insn_list *code = &builder->code;

	emit_wide(code, CONTROL, BPF_PSEUDO_MAP_VALUE, probe->host->control_map, 0);
	emit_control_member(code, BPF_REG_2, offsetof(struct btl_control, filter));
	vec_push(&builder->to_ignored, emit_jump(code, BPF_JSET, BPF_REG_2, BTL_STOPPED));
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	emit_with_number(code, BPF_RSH, BPF_REG_0, 32);
	if (!control->include_self)
		vec_push(&builder->to_ignored,
			 emit_jump(code, BPF_JEQ, BPF_REG_0, (s32)control->self_pid));
	/* COMMAND joins the target within its execve(), whose return may need this entry. */
	if (probe->is_guarded && control->exec_pid && hooks_enter_exec(probe))
		vec_push(&builder->to_inside,
			 emit_jump(code, BPF_JEQ, BPF_REG_0, (s32)control->exec_pid));
	if (filter & BTL_BY_PID)
		emit_bit_test(builder, offsetof(struct btl_control, pids), BTL_MAX_PIDS);
	if (filter & BTL_BY_CGROUP)
		emit_cgroup_test(builder, control);
	if (filter & BTL_BY_CPU) {
		emit_call(code, BPF_FUNC_get_smp_processor_id);
		emit_bit_test(builder, offsetof(struct btl_control, cpus), BTL_MAX_CPUS);
	}
}

static size_t index_of(const struct probe *probe)
{
	return probe - probe->script->probes->all.items;
}

static void emit_flag_load(insn_list *code, const struct probe *probe, size_t member)
{
	emit_wide(code, BPF_REG_2, BPF_PSEUDO_MAP_VALUE, probe->script->probes->firings,
		  index_of(probe) * sizeof(struct firings) + member);
	emit(code, BPF_LDX | BPF_MEM | BPF_B, BPF_REG_3, BPF_REG_2, 0, 0);
}

/* It is written only once, so that all CPUs can keep it in their caches. */
static void emit_flag_set(insn_list *code, const struct probe *probe, size_t member)
{
	size_t is_set;

	emit_flag_load(code, probe, member);
	is_set = emit_jump(code, BPF_JNE, BPF_REG_3, 0);
	emit(code, BPF_ST | BPF_MEM | BPF_B, BPF_REG_2, 0, 0, 1);
	land(code, is_set);
}

static void add_prologue(const struct probe *probe)
{
	struct builder builder = {};
	insn_list *code = &builder.code;
	jump_list to_program = {};
	size_t past_outside;

	syscall_filter_emit(probe, code);
	/* Once it has fired in the target, there is nothing left to learn. */
	if (!probe->is_guarded) {
		emit_flag_load(code, probe, offsetof(struct firings, inside));
		vec_push(&to_program, emit_jump(code, BPF_JNE, BPF_REG_3, 0));
	}
	emit_with_register(code, BPF_MOV, CONTEXT, BPF_REG_1);
	emit_target_test(&builder, probe);
	land_all(code, &builder.to_inside);
	emit_flag_set(code, probe, offsetof(struct firings, inside));
	past_outside = emit_jump(code, BPF_JA, 0, 0);
	if (builder.to_outside.count) {
		land_all(code, &builder.to_outside);
		emit_flag_set(code, probe, offsetof(struct firings, outside));
	}
	land_all(code, &builder.to_ignored);
	if (probe->is_guarded) {
		/* On a tracepoint, 0 would hide the hit from perf. */
		emit_with_number(code, BPF_MOV, BPF_REG_0,
				 probe->kind->family == &tracepoint_family);
		emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	}
	land(code, past_outside);
	emit_with_register(code, BPF_MOV, BPF_REG_1, CONTEXT);
	land_all(code, &to_program);
	code_prefix_on_load(probe->script->object, probe->program, code,
			    !probe->script->is_built_in);
}

static bool is_fired_by_a_hook(const struct probe *probe)
{
	return probe->chosen && !probe->unattached && !is_internal(probe_name(probe)) &&
	       probe->kind->family != &own_call_family;
}

/*
 * Programs of one script share its maps, so they are kept to the target all together or not at all.
 */
static bool can_keep_to_target(const struct script *script)
{
	vec_for_each(probe, &script->probes->all)
		if (is_fired_by_a_hook(probe) && !hooks_fire_in_own_task(probe))
			return false;
	return true;
}

static bool takes_prologue(const struct probe_family *family)
{
	return family != &libbpf_family && family != &iterator_family && family != &lsm_family;
}

int prologues_add(struct script *script, const struct script_host *host, struct error *err)
{
	struct probes *probes = script->probes;
	const bool ignores_target = !script->uses_header && host->control->filter & ~BTL_STOPPED;
	const bool inlines_ids = task_ids_can_inline(&script->image);

	script->counts_everyone = ignores_target && !can_keep_to_target(script);
	probes->firings = bpf_map_create(BPF_MAP_TYPE_ARRAY, BTL_PREFIX "firings", sizeof(u32),
					 probes->all.count * sizeof(struct firings), 1, NULL);
	if (probes->firings < 0)
		return fail_errno(err, "cannot create a BPF map");
	vec_for_each(probe, &probes->all) {
		if (!is_fired_by_a_hook(probe) || !takes_prologue(probe->kind->family))
			continue;
		probe->is_guarded =
			(ignores_target && !script->counts_everyone) ||
			(probe->kind->family == &sampler_family && host->filters_samplers);
		add_prologue(probe);
		if (inlines_ids)
			code_finish_on_load(script->object, probe->program, task_ids_inline);
	}
	return 0;
}

int prologue_check(const struct probe *probe, struct error *err)
{
	if (!probe->is_guarded || code_prefix_size(probe->program))
		return 0;
	fail(err, "cannot limit it to the target: it has a jump table");
	return error_hint(err, "compile it with -fno-jump-tables");
}

enum firing prologue_firing(const struct probe *probe)
{
	const struct probes *probes = probe->script->probes;
	AUTO_FREE struct firings *all = xcalloc(probes->all.count, sizeof(*all));

	if (!code_prefix_size(probe->program) ||
	    bpf_map_lookup_elem(probes->firings, &(u32){ 0 }, all))
		return FIRING_UNKNOWN;
	if (all[index_of(probe)].inside)
		return FIRED;
	return all[index_of(probe)].outside ? FIRED_ONLY_OUTSIDE : FIRED_NEVER;
}
