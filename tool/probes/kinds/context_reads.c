#include "probes/kinds/context_reads.h"

#include <string.h>

#include "base/alloc.h"
#include "base/containers/vec.h"
#include "base/guard.h"
#include "bpftrace-lite/stack_copy_abi.h"

#define ADD_CONSTANT (BPF_ALU64 | BPF_ADD) /* BPF_K is 0 */

#define STACK_SIZE 512
#define SLOT_SIZE 8

/* What is known of a register or a stack slot. */
struct value {
	enum {
		UNKNOWN,
		CONSTANT,
		LOCATOR,
		CONTEXT
	} kind;
	s32 low, high; /* a constant's value, or the offsets that a context pointer may have */
};

struct state {
	struct value registers[MAX_BPF_REG], slots[STACK_SIZE / SLOT_SIZE];
	/* The lowest stack offset whose address was taken. Below it lie only spilled registers. */
	s32 lowest_variable;
};

struct analysis {
	const struct bpf_insn *code;
	struct state **entries; /* by instruction: the state at a jump's target, or NULL */
	u32_list pending;	/* targets whose state has changed */
	struct context_reads *reads;
};

static const struct value anywhere = { CONTEXT, 0, CONTEXT_SIZE };

static void mark_read(struct analysis *analysis, struct value pointer, s64 offset, s64 size)
{
	const s64 end = MIN(pointer.high + offset + size, CONTEXT_SIZE);

	for (s64 at = MAX(pointer.low + offset, 0); pointer.kind == CONTEXT && at < end; at++)
		analysis->reads->is_read[at] = true;
}

/*
 * The pointer goes where we cannot follow it. One to a field is taken to serve that field, as a
 * string does. The context itself gives access to everything.
 */
static void mark_escaped(struct analysis *analysis, struct value pointer)
{
	mark_read(analysis, pointer, 0, pointer.low ? 1 : CONTEXT_SIZE);
}

static struct value either(struct value a, struct value b)
{
	if (a.kind == CONTEXT && b.kind == CONTEXT)
		return (struct value){ CONTEXT, MIN(a.low, b.low), MAX(a.high, b.high) };
	if (a.kind == CONTEXT || b.kind == CONTEXT)
		return a.kind == CONTEXT ? a : b;
	return a.kind == b.kind && a.low == b.low ? a : (struct value){};
}

static void jump_to(struct analysis *analysis, u32 target, const struct state *state)
{
	struct state *known = analysis->entries[target], merged = *state;

	if (known) {
		for (size_t i = 0; i < ARRAY_SIZE(merged.registers); i++)
			merged.registers[i] = either(known->registers[i], merged.registers[i]);
		for (size_t i = 0; i < ARRAY_SIZE(merged.slots); i++)
			merged.slots[i] = either(known->slots[i], merged.slots[i]);
		merged.lowest_variable = MIN(known->lowest_variable, merged.lowest_variable);
		if (!memcmp(known, &merged, sizeof(merged)))
			return;
	} else {
		known = analysis->entries[target] = NEW(struct state);
	}
	*known = merged;
	vec_push(&analysis->pending, target);
}

static struct value sum(struct value a, struct value b)
{
	const s64 low = (s64)a.low + b.low, high = (s64)a.high + b.high;

	if (a.kind != CONTEXT)
		return b.kind == CONTEXT ? sum(b, a) : (struct value){};
	if (b.kind == LOCATOR)
		return (struct value){};
	if (b.kind != CONSTANT || low < 0 || high > CONTEXT_SIZE)
		return anywhere;
	return (struct value){ CONTEXT, low, high };
}

static void compute(const struct bpf_insn *insn, struct state *state)
{
	const bool from_register = BPF_SRC(insn->code) == BPF_X;
	const struct value operand = from_register ?
					     state->registers[insn->src_reg] :
					     (struct value){ CONSTANT, insn->imm, insn->imm };
	struct value *result = &state->registers[insn->dst_reg];

	if (from_register && insn->src_reg == BPF_REG_10) {
		/* clang takes a variable's address as `rX = r10; rX += OFFSET`. */
		const bool usual = insn[1].code == ADD_CONSTANT && insn[1].dst_reg == insn->dst_reg;

		state->lowest_variable =
			MIN(state->lowest_variable, usual ? insn[1].imm : -STACK_SIZE);
	}
	if (BPF_OP(insn->code) == BPF_MOV)
		*result = operand;
	else if (result->kind == CONTEXT || operand.kind == CONTEXT)
		*result = BPF_OP(insn->code) == BPF_ADD ? sum(*result, operand) : anywhere;
	else if (result->kind != LOCATOR || operand.kind != CONSTANT)
		*result = (struct value){};
}

static int access_size(const struct bpf_insn *insn)
{
	const u8 size = BPF_SIZE(insn->code);

	return size == BPF_DW ? 8 : size == BPF_W ? 4 : size == BPF_H ? 2 : 1;
}

/* The stack slot that is addressed straight from the frame pointer, or NULL. */
static struct value *slot_at(struct state *state, u8 base, s16 offset)
{
	if (base != BPF_REG_10 || offset >= 0 || offset < -STACK_SIZE)
		return NULL;
	return &state->slots[(STACK_SIZE + offset) / SLOT_SIZE];
}

static void load(struct analysis *analysis, const struct bpf_insn *insn, struct state *state)
{
	const struct value base = state->registers[insn->src_reg];
	const struct value *slot = slot_at(state, insn->src_reg, insn->off);
	const u32 at = base.low + insn->off;
	struct value loaded = {};

	mark_read(analysis, base, insn->off, access_size(insn));
	/* A helper may have overwritten a variable: trust only pointers and spills. */
	if (slot && (slot->kind == CONTEXT || insn->off < state->lowest_variable))
		loaded = *slot;
	else if (base.kind == CONTEXT && base.low == base.high && at < CONTEXT_SIZE &&
		 analysis->reads->is_locator[at])
		loaded.kind = LOCATOR;
	state->registers[insn->dst_reg] = loaded;
}

static void store(struct analysis *analysis, const struct bpf_insn *insn, struct state *state)
{
	const struct value stored = BPF_CLASS(insn->code) == BPF_STX ?
					    state->registers[insn->src_reg] :
					    (struct value){};
	struct value *slot = slot_at(state, insn->dst_reg, insn->off);
	const bool is_plain = BPF_MODE(insn->code) == BPF_MEM;

	if (slot)
		*slot = is_plain && insn->off % SLOT_SIZE == 0 ? stored : (struct value){};
	if (!slot || !is_plain)
		mark_escaped(analysis, stored);
	/* An atomic operation may fetch into its operand, or into r0. */
	if (!is_plain && insn->imm & BPF_FETCH)
		state->registers[insn->imm == BPF_CMPXCHG ? 0 : insn->src_reg] = (struct value){};
}

/* Other helpers take the context only as such, and never read its fields. */
static void call_helper(struct analysis *analysis, s32 helper, const struct value *registers)
{
	const struct value size = registers[2], source = registers[3];

	switch (helper) {
	case BPF_FUNC_probe_read:
	case BPF_FUNC_probe_read_kernel:
		mark_read(analysis, source, 0, size.kind == CONSTANT ? size.low : CONTEXT_SIZE);
		break;
	case BPF_FUNC_probe_read_str:
	case BPF_FUNC_probe_read_kernel_str:
		mark_escaped(analysis, source);
		break;
	case BPF_FUNC_trace_printk:
		for (int i = BPF_REG_3; i <= BPF_REG_5; i++)
			mark_escaped(analysis, registers[i]);
		break;
	case BPF_FUNC_tail_call:
		mark_escaped(analysis, registers[1]);
		break;
	}
}

static void call(struct analysis *analysis, u32 index, struct state *state)
{
	const struct bpf_insn *insn = &analysis->code[index];
	struct state callee = {};

	if (!insn->src_reg)
		call_helper(analysis, insn->imm, state->registers);
	for (int i = BPF_REG_1; i <= BPF_REG_5; i++) {
		if (insn->src_reg == BPF_PSEUDO_KFUNC_CALL)
			mark_escaped(analysis, state->registers[i]);
		callee.registers[i] = state->registers[i];
		state->registers[i] = (struct value){};
	}
	state->registers[0] = (struct value){};
	if (insn->src_reg == BPF_PSEUDO_CALL)
		jump_to(analysis, index + 1 + insn->imm, &callee);
}

/* A callee, a callback or an indexed load can reach any variable on the stack. */
static void mark_variables_escaped(struct analysis *analysis, const struct state *state)
{
	for (int i = MAX(STACK_SIZE + state->lowest_variable, 0) / SLOT_SIZE;
	     i < STACK_SIZE / SLOT_SIZE; i++)
		mark_escaped(analysis, state->slots[i]);
}

/* The rest of that function passes the context to a callback, but only to send with it. */
static bool starts_stack_copy(const struct bpf_insn *call, const struct state *state)
{
	const struct value mark = state->registers[BPF_REG_2];

	return !call->src_reg && call->imm == BPF_FUNC_task_pt_regs && mark.kind == CONSTANT &&
	       mark.low == BTL_COPY_MARK;
}

/* Returns whether to go on to the next instruction after this jump. */
static bool jump(struct analysis *analysis, u32 index, struct state *state)
{
	const struct bpf_insn *insn = &analysis->code[index];
	const bool is_long = insn->code == (BPF_JMP32 | BPF_JA);

	switch (BPF_OP(insn->code)) {
	case BPF_CALL:
		if (starts_stack_copy(insn, state))
			return false;
		call(analysis, index, state);
		return true;
	case BPF_EXIT:
		mark_escaped(analysis, state->registers[0]);
		return false;
	default:
		/* A jump through a table, in the newest instruction set, could lead anywhere. */
		if (insn->code == (BPF_JMP | BPF_JA | BPF_X))
			mark_escaped(analysis, anywhere);
		else
			jump_to(analysis, index + 1 + (is_long ? insn->imm : insn->off), state);
		return BPF_OP(insn->code) != BPF_JA;
	}
}

/* Runs up to the next jump that is always taken. */
static void run_from(struct analysis *analysis, u32 start, size_t count)
{
	struct state state = *analysis->entries[start];

	for (u32 i = start; i < count; i++) {
		const struct bpf_insn *insn = &analysis->code[i];

		switch (BPF_CLASS(insn->code)) {
		case BPF_LD: /* a 64-bit constant, which takes two instructions */
			state.registers[insn->dst_reg] = (struct value){};
			i++;
			break;
		case BPF_LDX:
			load(analysis, insn, &state);
			break;
		case BPF_ST:
		case BPF_STX:
			store(analysis, insn, &state);
			mark_variables_escaped(analysis, &state);
			break;
		case BPF_ALU:
		case BPF_ALU64:
			compute(insn, &state);
			if (insn->src_reg == BPF_REG_10)
				mark_variables_escaped(analysis, &state);
			break;
		default:
			if (!jump(analysis, i, &state))
				return;
		}
	}
}

void context_reads_find(const struct bpf_insn *code, size_t count, struct context_reads *reads)
{
	AUTO_FREE struct state **entries = xcalloc(count, sizeof(void *));
	struct analysis analysis = { .code = code, .entries = entries, .reads = reads };

	jump_to(&analysis, 0, &(struct state){ .registers[BPF_REG_1].kind = CONTEXT });
	while (analysis.pending.count)
		run_from(&analysis, analysis.pending.items[--analysis.pending.count], count);
	for (size_t i = 0; i < count; i++)
		free(entries[i]);
	vec_free(&analysis.pending);
}
