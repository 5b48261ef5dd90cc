/*
 * Follows one place through a program: which registers and stack slots may point into it, and
 * which may hold something that was read from it. A function's callers are not told apart.
 */
#include "script/aggregates/map_uses.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "script/object/globals.h"

#define SLOT_SIZE 8
#define STACK_SIZE 512
#define SLOTS (STACK_SIZE / SLOT_SIZE)
#define UNKNOWN INT32_MIN

enum {
	IS_MAP = 1 << 0,     /* any map; `number` is its descriptor */
	IS_OUR_MAP = 1 << 1, /* the place's, on some path */
	POINTS_IN = 1 << 2,  /* `number` is the offset in the value */
	WAS_READ = 1 << 3,   /* `number` is the offset that it came from */
	WAS_ADDED = 1 << 4,  /* to, since it was read */
};

struct taint {
	u32 bits;
	s32 number;
};

struct state {
	struct taint registers[MAX_BPF_REG];
	struct taint slots[SLOTS]; /* of the stack, downwards */
};

struct tracing {
	const struct bpf_object *object;
	struct place place;
	struct map_use use;
	bool *summed;

	/* Of the current program, for each instruction. */
	const struct loaded_program *program;
	struct state *states;
	struct taint *results; /* at the start of each function */
	bool changed;
};

bool map_is_users(const struct bpf_map *map)
{
	return !bpf_map__is_internal(map) && !name_is_ours(bpf_map__name(map));
}

/* Returns whether *known changed. It can only gain bits and lose its number, so tracing ends. */
static bool merge(struct taint *known, struct taint also)
{
	const struct taint before = *known;

	if (!also.bits)
		return false;
	known->number = !known->bits || known->number == also.number ? also.number : UNKNOWN;
	known->bits |= also.bits;
	return known->bits != before.bits || known->number != before.number;
}

static void reach(struct tracing *tracing, s64 at, const struct state *state)
{
	if (at < 0 || at >= (s64)tracing->program->flow.count)
		return;
	for (size_t i = 0; i < MAX_BPF_REG; i++)
		tracing->changed |= merge(&tracing->states[at].registers[i], state->registers[i]);
	for (size_t i = 0; i < SLOTS; i++)
		tracing->changed |= merge(&tracing->states[at].slots[i], state->slots[i]);
}

static s32 moved(s32 offset, s64 by)
{
	return offset == UNKNOWN || offset + by != (s32)(offset + by) ? UNKNOWN :
									(s32)(offset + by);
}

static struct taint *slot_at(struct state *state, struct held base, s64 offset)
{
	const s64 depth = -(base.number + offset);

	if (base.kind != HELD_FRAME || depth <= 0 || depth > STACK_SIZE)
		return NULL;
	return &state->slots[(depth - 1) / SLOT_SIZE];
}

static struct taint load_address(struct tracing *tracing, const struct bpf_insn *insn)
{
	const struct place *place = &tracing->place;
	const bool is_ours = insn->imm == bpf_map__fd(place->map);
	const u32 offset = insn[1].imm - place->offset;
	struct taint taint = {};

	if (insn->src_reg == BPF_PSEUDO_MAP_FD)
		taint = (struct taint){ IS_MAP | (is_ours ? IS_OUR_MAP : 0), insn->imm };
	if (insn->src_reg == BPF_PSEUDO_MAP_VALUE && is_ours && offset < place->size)
		taint = (struct taint){ POINTS_IN, (s32)offset };
	tracing->use.named |= !!(taint.bits & (IS_OUR_MAP | POINTS_IN));
	return taint;
}

static struct taint compute(struct tracing *tracing, const struct bpf_insn *insn,
			    const struct taint *registers)
{
	const int operation = BPF_OP(insn->code);
	const bool has_source = BPF_SRC(insn->code) == BPF_X && operation != BPF_END;
	const struct taint right = has_source ? registers[insn->src_reg] : (struct taint){};
	struct taint left = registers[insn->dst_reg];

	if (operation == BPF_MOV)
		return right;
	if ((left.bits | right.bits) & POINTS_IN)
		return (struct taint){ POINTS_IN, has_source || operation != BPF_ADD ?
							  UNKNOWN :
							  moved(left.number, insn->imm) };
	if (operation == BPF_SUB && right.bits & WAS_READ) {
		tracing->use.passed_on = true;
		return left;
	}
	merge(&left, right);
	if (left.bits & WAS_READ && (operation == BPF_ADD || operation == BPF_SUB))
		left.bits |= WAS_ADDED;
	return left;
}

static void mark_summed(struct tracing *tracing, s32 offset, u32 size)
{
	for (s64 i = 0; tracing->summed && i < tracing->place.size; i++)
		tracing->summed[i] |= offset == UNKNOWN || (i >= offset && i < (s64)offset + size);
}

static void note_store(struct tracing *tracing, s32 offset, u32 size, struct taint value)
{
	tracing->use.written = true;
	if (!(value.bits & WAS_READ) ||
	    (offset != UNKNOWN && value.number != UNKNOWN && value.number != offset))
		return;
	tracing->use.carried_on = true;
	if (value.bits & WAS_ADDED)
		mark_summed(tracing, offset, size);
}

static u32 size_of_access(const struct bpf_insn *insn)
{
	const int size = BPF_SIZE(insn->code);

	return size == BPF_B ? 1 : size == BPF_H ? 2 : size == BPF_W ? 4 : 8;
}

static struct taint load(struct state *state, const struct bpf_insn *insn, const struct held *held)
{
	const struct taint base = state->registers[insn->src_reg];
	const struct taint *slot = slot_at(state, held[insn->src_reg], insn->off);

	if (base.bits & POINTS_IN)
		return (struct taint){ WAS_READ, moved(base.number, insn->off) };
	return slot ? *slot : (struct taint){};
}

static void store(struct tracing *tracing, struct state *state, const struct bpf_insn *insn,
		  const struct held *held)
{
	const struct taint base = state->registers[insn->dst_reg];
	const bool is_atomic = BPF_MODE(insn->code) == BPF_ATOMIC;
	const s32 offset = moved(base.number, insn->off);
	struct taint *slot = slot_at(state, held[insn->dst_reg], insn->off), value = {}, old = {};

	if (BPF_CLASS(insn->code) == BPF_STX)
		value = state->registers[insn->src_reg];
	if (base.bits & POINTS_IN) {
		old = (struct taint){ WAS_READ, offset };
		if (is_atomic && insn->imm != BPF_XCHG && insn->imm != BPF_CMPXCHG) {
			tracing->use.shared = true;
			value = old;
			value.bits |= (insn->imm & ~BPF_FETCH) == BPF_ADD ? WAS_ADDED : 0;
		}
		note_store(tracing, offset, size_of_access(insn), value);
	} else if (slot && size_of_access(insn) == SLOT_SIZE && !is_atomic) {
		*slot = value;
	} else if (slot) {
		merge(slot, value);
	} else {
		tracing->use.passed_on |= !!(value.bits & WAS_READ);
		tracing->use.escapes |= !!(value.bits & (POINTS_IN | IS_OUR_MAP));
	}
	if (is_atomic && insn->imm & BPF_FETCH)
		state->registers[insn->imm == BPF_CMPXCHG ? BPF_REG_0 : insn->src_reg] = old;
}

/* A helper reads `size` bytes at this argument, for something other than the place itself. */
static void note_read(struct tracing *tracing, struct state *state, const struct held *held,
		      u32 argument, u32 size)
{
	tracing->use.is_buffer |= !!(state->registers[argument].bits & POINTS_IN);
	for (u32 at = 0; at < MIN(size, STACK_SIZE); at++) {
		const struct taint *slot = slot_at(state, held[argument], at);

		tracing->use.passed_on |= slot && slot->bits & WAS_READ;
	}
}

static void note_other_map(struct tracing *tracing, struct state *state, const struct held *held,
			   bool has_value)
{
	u32 key_size = STACK_SIZE, value_size = STACK_SIZE;
	const struct bpf_map *map;

	bpf_object__for_each_map(map, tracing->object) {
		if (bpf_map__fd(map) != state->registers[BPF_REG_1].number)
			continue;
		key_size = bpf_map__key_size(map);
		value_size = bpf_map__value_size(map);
	}
	note_read(tracing, state, held, BPF_REG_2, key_size);
	if (has_value)
		note_read(tracing, state, held, BPF_REG_3, value_size);
}

static void note_update(struct tracing *tracing, struct state *state, const struct held *held)
{
	tracing->use.written = true;
	for (u32 at = 0; at < MIN(tracing->place.size, STACK_SIZE); at++) {
		const struct taint *slot = slot_at(state, held[BPF_REG_3], at);

		if (slot)
			note_store(tracing, (s32)at, 1, (struct taint){ slot->bits, UNKNOWN });
	}
}

static struct taint call_map_helper(struct tracing *tracing, struct state *state,
				    const struct held *held, s32 helper)
{
	if (!(state->registers[BPF_REG_1].bits & IS_OUR_MAP)) {
		note_other_map(tracing, state, held, helper == BPF_FUNC_map_update_elem);
	} else if (helper == BPF_FUNC_map_update_elem) {
		note_update(tracing, state, held);
	} else if (helper == BPF_FUNC_map_delete_elem) {
		tracing->use.deleted_from = true;
	} else {
		tracing->use.looked_up = true;
		return (struct taint){ POINTS_IN, 0 };
	}
	return (struct taint){};
}

/* A function or a callback that gets a pointer to the stack can use what lies there. */
static void note_lent_stack(struct tracing *tracing, const struct state *state,
			    const struct held *held)
{
	for (u32 i = BPF_REG_1; i <= BPF_REG_5; i++)
		for (u32 slot = 0; held[i].kind == HELD_FRAME && slot < SLOTS; slot++)
			tracing->use.escapes |=
				!!(state->slots[slot].bits & (POINTS_IN | IS_OUR_MAP));
}

static u32 size_in(struct held held)
{
	return held.kind == HELD_CONSTANT ? (u32)held.number : STACK_SIZE;
}

static struct taint call_helper(struct tracing *tracing, struct state *state,
				const struct held *held, s32 helper)
{
	const struct taint *registers = state->registers;

	switch (helper) {
	case BPF_FUNC_map_lookup_elem:
	case BPF_FUNC_map_lookup_percpu_elem:
	case BPF_FUNC_map_update_elem:
	case BPF_FUNC_map_delete_elem:
		return call_map_helper(tracing, state, held, helper);
	case BPF_FUNC_perf_event_output:
		note_read(tracing, state, held, BPF_REG_4, size_in(held[BPF_REG_5]));
		break;
	case BPF_FUNC_ringbuf_output:
		note_read(tracing, state, held, BPF_REG_2, size_in(held[BPF_REG_3]));
		break;
	case BPF_FUNC_probe_read:
	case BPF_FUNC_probe_read_str:
	case BPF_FUNC_probe_read_user ... BPF_FUNC_probe_read_kernel_str:
	case BPF_FUNC_copy_from_user:
		tracing->use.written |= !!(registers[BPF_REG_1].bits & POINTS_IN);
		tracing->use.passed_on |= !!(registers[BPF_REG_3].bits & (POINTS_IN | WAS_READ));
		break;
	case BPF_FUNC_for_each_map_elem:
		tracing->use.escapes |= !!(registers[BPF_REG_1].bits & IS_OUR_MAP);
		/* fallthrough */
	case BPF_FUNC_loop:
	case BPF_FUNC_find_vma:
		note_lent_stack(tracing, state, held);
		break;
	default:
		for (u32 i = BPF_REG_1; i <= BPF_REG_5; i++)
			tracing->use.written |= !!(registers[i].bits & (POINTS_IN | IS_OUR_MAP));
	}
	return (struct taint){};
}

static void call(struct tracing *tracing, struct state *state, u32 at)
{
	const struct code *code = &tracing->program->code;
	const struct bpf_insn *insn = &code->insns.items[at];
	const struct held *held = tracing->program->flow.steps[at].registers;
	const s64 function = code_target(code, at);
	struct state entry = {};
	struct taint result;

	if (function >= 0 && function < (s64)code->insns.count) {
		memcpy(entry.registers + BPF_REG_1, state->registers + BPF_REG_1,
		       BPF_REG_5 * sizeof(struct taint));
		note_lent_stack(tracing, state, held);
		reach(tracing, function, &entry);
		result = tracing->results[function];
	} else {
		result = call_helper(tracing, state, held, insn->src_reg ? -1 : insn->imm);
	}
	memset(state->registers, 0, BPF_REG_6 * sizeof(struct taint));
	state->registers[BPF_REG_0] = result;
}

static void step(struct tracing *tracing, u32 at)
{
	const struct code *code = &tracing->program->code;
	const struct bpf_insn *insn = &code->insns.items[at];
	const struct flow_step *known = &tracing->program->flow.steps[at];
	struct state state = tracing->states[at];
	struct taint *registers = state.registers;

	switch (BPF_CLASS(insn->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		registers[insn->dst_reg] = compute(tracing, insn, registers);
		break;
	case BPF_LD:
		registers[insn->dst_reg] = load_address(tracing, insn);
		at++;
		break;
	case BPF_LDX:
		registers[insn->dst_reg] = load(&state, insn, known->registers);
		break;
	case BPF_ST:
	case BPF_STX:
		store(tracing, &state, insn, known->registers);
		break;
	default:
		if (BPF_OP(insn->code) == BPF_CALL) {
			call(tracing, &state, at);
			break;
		}
		if (BPF_OP(insn->code) == BPF_EXIT) {
			tracing->changed |=
				merge(&tracing->results[known->function], registers[BPF_REG_0]);
			return;
		}
		reach(tracing, code_target(code, at), &state);
		if (BPF_OP(insn->code) == BPF_JA)
			return;
	}
	reach(tracing, at + 1, &state);
}

static bool names_map(const struct code *code, const struct bpf_map *map)
{
	vec_for_each(insn, &code->insns)
		if (insn->code == (BPF_LD | BPF_IMM | BPF_DW) && insn->src_reg &&
		    insn->imm == bpf_map__fd(map))
			return true;
	return false;
}

static void trace_program(struct tracing *tracing, const struct loaded_program *program)
{
	AUTO_FREE struct state *states = xcalloc(program->flow.count, sizeof(*states));
	AUTO_FREE struct taint *results = xcalloc(program->flow.count, sizeof(*results));

	tracing->program = program;
	tracing->states = states;
	tracing->results = results;
	do {
		tracing->changed = false;
		for (u32 at = 0; at < program->flow.count; at++)
			if (program->flow.steps[at].is_reached)
				step(tracing, at);
	} while (tracing->changed);
}

struct map_use map_use_of(const struct loaded_code *loaded, struct place place, bool *summed)
{
	struct tracing tracing = { .object = loaded->object, .place = place };

	tracing.summed = summed;
	vec_for_each(program, &loaded->programs)
		if (names_map(&program->code, place.map))
			trace_program(&tracing, program);
	if (tracing.use.escapes)
		mark_summed(&tracing, UNKNOWN, 0);
	return tracing.use;
}

void loaded_code_open(struct loaded_code *loaded, const struct bpf_object *object)
{
	struct bpf_program *each;

	loaded->object = object;
	bpf_object__for_each_program(each, object) {
		struct loaded_program program = {
			.code.insns.items = (struct bpf_insn *)bpf_program__insns(each),
			.code.insns.count = bpf_program__insn_cnt(each),
		};

		if (bpf_program__fd(each) < 0)
			continue;
		flow_analyze(&program.code, &program.flow);
		vec_push(&loaded->programs, program);
	}
}

void loaded_code_close(struct loaded_code *loaded)
{
	vec_for_each(program, &loaded->programs)
		flow_free(&program->flow);
	vec_free(&loaded->programs);
}
