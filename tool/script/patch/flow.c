#include "script/patch/flow.h"

#include <string.h>

#include "base/alloc.h"

#define SLOT_SIZE 8
#define STACK_SIZE 512
#define SLOTS (STACK_SIZE / SLOT_SIZE)

static const struct held other = { HELD_OTHER, 0 };

struct state {
	struct held registers[MAX_BPF_REG];
	struct held slots[SLOTS]; /* of the stack, downwards: ctx may be spilled */
};

struct analysis {
	const struct code *code;
	struct flow *flow;
	struct state *states;
	u32_list pending;
};

static bool is_context(struct held held)
{
	return held.kind == HELD_CONTEXT || held.kind == HELD_MARKED;
}

/* Returns whether *known changed. It can only lose detail, so the analysis ends. */
static bool merge(struct held *known, struct held also)
{
	const struct held before = *known;

	if (known->kind == HELD_NOTHING || also.kind == HELD_NOTHING)
		*known = (struct held){};
	else if (is_context(*known) && is_context(also) && known->number == also.number)
		known->kind = MIN(known->kind, also.kind);
	else if (known->kind != also.kind || known->number != also.number)
		*known = other;
	return known->kind != before.kind;
}

static void reach(struct analysis *analysis, s64 at, u32 function, const struct state *state)
{
	struct state *known;
	bool changed = false;

	if (at < 0 || at >= (s64)analysis->flow->count)
		return;
	known = &analysis->states[at];
	if (!analysis->flow->steps[at].is_reached) {
		analysis->flow->steps[at] =
			(struct flow_step){ .is_reached = true, .function = function };
		*known = *state;
		changed = true;
	}
	for (size_t i = 0; i < MAX_BPF_REG; i++)
		changed |= merge(&known->registers[i], state->registers[i]);
	for (size_t i = 0; i < SLOTS; i++)
		changed |= merge(&known->slots[i], state->slots[i]);
	if (changed)
		vec_push(&analysis->pending, (u32)at);
}

static struct held *slot_at(struct state *state, u32 base, s16 offset)
{
	const s64 depth = -((s64)state->registers[base].number + offset);

	if (state->registers[base].kind != HELD_FRAME || depth <= 0 || depth > STACK_SIZE)
		return NULL;
	return &state->slots[(depth - 1) / SLOT_SIZE];
}

static struct held compute(const struct bpf_insn *insn, struct held left, struct held right)
{
	const bool is_wide = BPF_CLASS(insn->code) == BPF_ALU64;
	s32 sum;

	if (BPF_SRC(insn->code) == BPF_K)
		right = (struct held){ HELD_CONSTANT, insn->imm };
	if (BPF_OP(insn->code) == BPF_MOV && !insn->off) {
		if (insn->code == (BPF_ALU64 | BPF_MOV | BPF_X) && insn->dst_reg == insn->src_reg &&
		    (right.kind == HELD_CONTEXT || right.kind == HELD_OTHER))
			return (struct held){ HELD_MARKED, right.number };
		return is_wide || right.kind == HELD_CONSTANT ? right : other;
	}
	if (BPF_OP(insn->code) != BPF_ADD || !is_wide || left.kind < HELD_CONSTANT ||
	    right.kind < HELD_CONSTANT || MIN(left.kind, right.kind) != HELD_CONSTANT ||
	    __builtin_add_overflow(left.number, right.number, &sum))
		return other;
	return (struct held){ MAX(left.kind, right.kind), sum };
}

static void enter(struct analysis *analysis, s64 function, const struct state *caller)
{
	struct state state = { .registers[BPF_REG_10].kind = HELD_FRAME };

	for (u32 i = BPF_REG_1; caller && i <= BPF_REG_5; i++)
		state.registers[i] =
			caller->registers[i].kind == HELD_FRAME ? other : caller->registers[i];
	reach(analysis, function, function, &state);
}

static void access_memory(const struct bpf_insn *insn, struct state *state)
{
	const bool is_whole = BPF_SIZE(insn->code) == BPF_DW && BPF_MODE(insn->code) == BPF_MEM;
	const bool loads = BPF_CLASS(insn->code) == BPF_LDX;
	struct held *slot = slot_at(state, loads ? insn->src_reg : insn->dst_reg, insn->off);

	if (loads)
		state->registers[insn->dst_reg] =
			slot && is_whole && slot->kind != HELD_NOTHING ? *slot : other;
	else if (slot)
		*slot = is_whole && BPF_CLASS(insn->code) == BPF_STX ?
				state->registers[insn->src_reg] :
				other;
	if (BPF_MODE(insn->code) == BPF_ATOMIC && insn->imm & BPF_FETCH)
		state->registers[insn->imm == BPF_CMPXCHG ? BPF_REG_0 : insn->src_reg] = other;
}

static void note_frame_use(struct flow_step *function, const struct bpf_insn *insn,
			   const struct held *registers)
{
	const int class = BPF_CLASS(insn->code);
	const u32 base = class == BPF_LDX ? insn->src_reg : insn->dst_reg;

	for (u32 i = 0; i < MAX_BPF_REG; i++) {
		const bool accessed = i == base && class >= BPF_LDX && class <= BPF_STX;
		const s64 depth = -((s64)registers[i].number + (accessed ? MIN(insn->off, 0) : 0));

		if (registers[i].kind == HELD_FRAME && depth > function->frame_size)
			function->frame_size = ROUND_UP(MIN(depth, STACK_SIZE), SLOT_SIZE);
	}
}

static void step(struct analysis *analysis, u32 at)
{
	const struct bpf_insn *insn = &analysis->code->insns.items[at];
	const u32 function = analysis->flow->steps[at].function;
	const s64 target = code_target(analysis->code, at);
	struct state state = analysis->states[at];
	struct held *registers = state.registers;

	if (insn->dst_reg >= MAX_BPF_REG || insn->src_reg >= MAX_BPF_REG)
		return;
	note_frame_use(&analysis->flow->steps[function], insn, registers);
	switch (BPF_CLASS(insn->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		registers[insn->dst_reg] =
			compute(insn, registers[insn->dst_reg], registers[insn->src_reg]);
		/* A new address may be merged with another before the next instruction. */
		note_frame_use(&analysis->flow->steps[function], insn, registers);
		break;
	case BPF_LD:
		enter(analysis, target, NULL);
		registers[insn->dst_reg] =
			target < 0 ? other : (struct held){ HELD_FUNCTION, (s32)target };
		at++;
		break;
	case BPF_JMP:
	case BPF_JMP32:
		if (BPF_OP(insn->code) == BPF_CALL) {
			enter(analysis, target, &state);
			memset(registers, 0, BPF_REG_6 * sizeof(*registers));
			registers[BPF_REG_0] = other;
			break;
		}
		reach(analysis, target, function, &state);
		if (BPF_OP(insn->code) == BPF_JA || BPF_OP(insn->code) == BPF_EXIT)
			return;
		break;
	default:
		access_memory(insn, &state);
	}
	reach(analysis, at + 1, function, &state);
}

void flow_analyze(const struct code *code, struct flow *flow)
{
	const struct state start = { .registers[BPF_REG_1].kind = HELD_CONTEXT };
	struct analysis analysis = { .code = code, .flow = flow };

	flow->count = code->insns.count;
	flow->steps = xcalloc(flow->count, sizeof(*flow->steps));
	analysis.states = xcalloc(flow->count, sizeof(*analysis.states));
	enter(&analysis, 0, &start);
	while (analysis.pending.count)
		step(&analysis, analysis.pending.items[--analysis.pending.count]);
	for (size_t i = 0; i < flow->count; i++)
		memcpy(flow->steps[i].registers, analysis.states[i].registers,
		       sizeof(flow->steps[i].registers));
	vec_free(&analysis.pending);
	free(analysis.states);
}

void flow_free(struct flow *flow)
{
	free(flow->steps);
}
