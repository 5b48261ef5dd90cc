#include "probes/returns/view.h"

#include "base/guard.h"
#include "script/patch/flow.h"

/* Within struct pt_regs. */
#if defined(__aarch64__)
#define SP_OFFSET (31 * 8)
#define IP_OFFSET (32 * 8)
#else
#define SP_OFFSET (19 * 8)
#define IP_OFFSET (16 * 8)
#endif

static bool is_context(struct held held)
{
	return held.kind == HELD_CONTEXT || held.kind == HELD_MARKED;
}

/* Not so an event: it carries the top of the stack, from which we restore the caller. */
static bool call_sees(const struct bpf_insn *call, const struct flow_step *step)
{
	switch (call->imm) {
	case BPF_FUNC_get_stack:
	case BPF_FUNC_get_stackid:
	case BPF_FUNC_get_task_stack:
	case BPF_FUNC_task_pt_regs:
	case BPF_FUNC_tail_call:
		return true;
	case BPF_FUNC_probe_read:
	case BPF_FUNC_probe_read_kernel:
		return is_context(step->registers[BPF_REG_3]);
	default:
		return false;
	}
}

/* btl_stack_pointer(). A load is never a program's last instruction. */
static bool is_headers_own(const struct bpf_insn *load)
{
	return load[1].code == (BPF_ALU64 | BPF_OR | BPF_K) && load[1].dst_reg == load->dst_reg &&
	       !load[1].imm;
}

static bool loads_word(const struct bpf_insn *insn, const struct flow_step *step, int offset)
{
	const struct held source = step->registers[MIN(insn->src_reg, BPF_REG_10)];

	return BPF_CLASS(insn->code) == BPF_LDX && is_context(source) &&
	       ((source.number + insn->off) & ~7) == offset;
}

static bool reads_stack_pointer(const struct bpf_insn *insn, const struct flow_step *step)
{
	return loads_word(insn, step, SP_OFFSET) && !is_headers_own(insn);
}

static bool sees(const struct bpf_insn *insn, const struct flow_step *step)
{
	const struct held source = step->registers[MIN(insn->src_reg, BPF_REG_10)];

	/* The flow goes on into the program's own functions. */
	if (insn->code == (BPF_JMP | BPF_CALL))
		return insn->src_reg ? insn->src_reg != BPF_PSEUDO_CALL : call_sees(insn, step);
	if (reads_stack_pointer(insn, step) || loads_word(insn, step, IP_OFFSET))
		return true;
	/* We lose track of a context that is stored anywhere but on the stack. */
	return BPF_CLASS(insn->code) == BPF_STX && is_context(source) &&
	       step->registers[insn->dst_reg].kind != HELD_FRAME;
}

static bool has_instruction(const struct bpf_program *program,
			    bool (*matches)(const struct bpf_insn *, const struct flow_step *))
{
	const struct code code = {
		.insns = { .items = (struct bpf_insn *)bpf_program__insns(program),
			   .count = bpf_program__insn_cnt(program) },
	};
	AUTO(flow_free) struct flow flow = {};

	flow_analyze(&code, &flow);
	for (size_t i = 0; i < flow.count; i++)
		if (flow.steps[i].is_reached && matches(&code.insns.items[i], &flow.steps[i]))
			return true;
	return false;
}

bool program_sees_return(const struct bpf_program *program)
{
	return has_instruction(program, sees);
}

bool program_reads_stack_pointer(const struct bpf_program *program)
{
	return has_instruction(program, reads_stack_pointer);
}
