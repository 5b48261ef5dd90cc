#include "probes/returns/view.h"

#include "base/guard.h"
#include "bpftrace-lite/stack_copy_abi.h"
#include "probes/arguments/reads.h"

#if defined(__aarch64__)
#define NATIVE_SP ARM64_SP
#else
#define NATIVE_SP X86_SP
#endif
#define ARM64_LR (ARM64_X0 + 30)
#define WORD_SIZE ((s64)sizeof(u64))

/* The bytes of struct pt_regs that an instruction reads. */
struct span {
	s64 start, end;
};

static bool is_context(struct held held)
{
	return held.kind == HELD_CONTEXT || held.kind == HELD_MARKED;
}

static bool calls_helper(const struct bpf_insn *insn, enum bpf_func_id helper)
{
	return insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg && insn->imm == (s32)helper;
}

/* btl_stack_pointer(). A load is never a program's last instruction. */
static bool is_headers_own(const struct bpf_insn *load)
{
	return load[1].code == (BPF_ALU64 | BPF_OR | BPF_K) && load[1].dst_reg == load->dst_reg &&
	       !load[1].imm;
}

static bool is_for_stack_copy(const struct flow_step *call)
{
	const struct held mark = call->registers[BPF_REG_2];

	return mark.kind == HELD_CONSTANT && mark.number == BTL_COPY_MARK;
}

static struct span span_read(const struct bpf_insn *insn, const struct flow_step *step)
{
	const struct held source = step->registers[MIN(insn->src_reg, BPF_REG_10)];
	const struct held size = step->registers[BPF_REG_2], from = step->registers[BPF_REG_3];
	const s64 loaded = (s64)source.number + insn->off;

	/* Loads are aligned, so the first byte tells the register. */
	if (BPF_CLASS(insn->code) == BPF_LDX && is_context(source) && !is_headers_own(insn))
		return (struct span){ loaded, loaded + 1 };
	if (is_context(from) && (calls_helper(insn, BPF_FUNC_probe_read) ||
				 calls_helper(insn, BPF_FUNC_probe_read_kernel)))
		return (struct span){ from.number, size.kind == HELD_CONSTANT ?
							   (s64)from.number + size.number :
							   INT64_MAX };
	return (struct span){};
}

static bool touches(struct span span, u8 reg)
{
	return span.start < register_offset(reg) + WORD_SIZE && span.end > register_offset(reg);
}

static bool lies_in(struct span span, u8 reg)
{
	return span.start >= register_offset(reg) && span.end <= register_offset(reg) + WORD_SIZE;
}

/* Where to find what these bytes will hold after the return. */
static struct location after_return(const struct return_view *view, struct span span)
{
	struct location sp = location_in(NATIVE_SP);

	if (lies_in(span, NATIVE_IP))
		return view->return_size ? location_at(NATIVE_SP, 0, (u8)view->return_size) :
					   location_in(ARM64_LR);
	sp.offset = view->return_size;
	return lies_in(span, NATIVE_SP) ? sp : (struct location){};
}

void view_patch(struct code *code, void *context)
{
	struct return_view *view = context;
	AUTO(flow_free) struct flow flow = {};

	flow_analyze(code, &flow);
	/* From the end, so that the indexes of the others stay right. */
	for (u32 at = flow.count; at--;) {
		const struct bpf_insn *insn = &code->insns.items[at];
		const struct word_read read = { .at = at,
						.is_by_helper = BPF_CLASS(insn->code) != BPF_LDX };
		const struct location place = after_return(view, span_read(insn, &flow.steps[at]));

		if (place.kind && !word_read_redirect(code, &flow, &read, &place))
			return;
	}
	view->is_patched = true;
}

static bool may_mean_user(struct held flags)
{
	return flags.kind != HELD_CONSTANT || flags.number & BPF_F_USER_STACK;
}

/* Not so an event: it carries the top of the stack, from which we restore the caller. */
static bool takes_user_stack(const struct bpf_insn *insn, const struct flow_step *step)
{
	if (calls_helper(insn, BPF_FUNC_get_stackid))
		return may_mean_user(step->registers[BPF_REG_3]);
	return (calls_helper(insn, BPF_FUNC_get_stack) ||
		calls_helper(insn, BPF_FUNC_get_task_stack)) &&
	       may_mean_user(step->registers[BPF_REG_4]);
}

/* The flow follows the context into the program's own functions and its stack, and no further. */
static bool loses_context(const struct bpf_insn *insn, const struct flow_step *step)
{
	if (insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_KFUNC_CALL)
		return is_context(step->registers[BPF_REG_1]);
	if (BPF_CLASS(insn->code) == BPF_STX)
		return is_context(step->registers[insn->src_reg]) &&
		       step->registers[insn->dst_reg].kind != HELD_FRAME;
	return calls_helper(insn, BPF_FUNC_tail_call) ||
	       (calls_helper(insn, BPF_FUNC_task_pt_regs) && !is_for_stack_copy(step));
}

static const char *fault_of(const struct return_view *view, const struct bpf_insn *insn,
			    const struct flow_step *step)
{
	const struct span span = span_read(insn, step);

	if (takes_user_stack(insn, step))
		return "it takes a user stack, which would lack the function's caller";
	if (loses_context(insn, step))
		return "it makes a tail call or passes its registers on, so that its reads of ip "
		       "and sp cannot be found";
	if (touches(span, NATIVE_SP) && view->pops_arguments)
		return "it reads the stack pointer, and the function pops its own arguments";
	if ((touches(span, NATIVE_SP) || touches(span, NATIVE_IP)) &&
	    !(view->is_patched && after_return(view, span).kind))
		return "it reads ip or sp in a way that cannot be patched, such as a copy of all "
		       "registers";
	return NULL;
}

const char *view_find_fault(const struct return_view *view, const struct bpf_program *program)
{
	const struct code code = {
		.insns = { .items = (struct bpf_insn *)bpf_program__insns(program),
			   .count = bpf_program__insn_cnt(program) },
	};
	AUTO(flow_free) struct flow flow = {};
	const char *fault = NULL;

	flow_analyze(&code, &flow);
	for (size_t i = 0; i < flow.count && !fault; i++)
		if (flow.steps[i].is_reached)
			fault = fault_of(view, &code.insns.items[i], &flow.steps[i]);
	return fault;
}

bool program_sends_events(const struct bpf_program *program)
{
	for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
		if (calls_helper(&bpf_program__insns(program)[i], BPF_FUNC_perf_event_output))
			return true;
	return false;
}
