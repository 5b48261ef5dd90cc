#include "probes/arguments/reads.h"

#include <limits.h>

#include "probes/arguments/conventions.h"
#include "probes/arguments/fetch.h"

#define NATIVE_MACHINE (NATIVE_IP == ARM64_PC ? EM_AARCH64 : EM_X86_64)
#define LOAD_SIGNED 0x80 /* BPF_MEMSX */

u8 word_register(u32 number, bool is_result)
{
	return is_result ? go_register(NATIVE_MACHINE, number) : native_argument_register(number);
}

static bool is_followed_by(const struct code *code, u32 at, u8 operation, s32 number)
{
	const struct bpf_insn *insn = &code->insns.items[at];

	return at + 1 < code->insns.count && insn[1].code == (BPF_ALU64 | operation | BPF_K) &&
	       insn[1].dst_reg == insn->dst_reg && insn[1].imm == number;
}

static bool reads_through_r3(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg &&
	       (insn->imm == BPF_FUNC_probe_read_kernel || insn->imm == BPF_FUNC_probe_read);
}

/* A script for Go reads ax, and one for arguments on the stack reads sp. */
static bool shows_knowledge(s64 reg)
{
	return NATIVE_MACHINE == EM_AARCH64 ? reg == ARM64_SP : reg == X86_AX || reg == X86_SP;
}

static void note_read(const struct code *code, u32 at, bool of_results, struct word_reads *reads)
{
	const struct bpf_insn *insn = &code->insns.items[at];
	struct word_read read = { .at = at, .is_by_helper = reads_through_r3(insn) };
	struct held pointer;
	bool is_ours;
	s64 reg;

	if (!read.is_by_helper &&
	    (BPF_CLASS(insn->code) != BPF_LDX || insn->src_reg >= MAX_BPF_REG))
		return;
	pointer = reads->flow.steps[at].registers[read.is_by_helper ? BPF_REG_3 : insn->src_reg];
	read.is_muted = !read.is_by_helper && is_followed_by(code, at, BPF_AND, 0);
	is_ours = read.is_muted || (!read.is_by_helper && is_followed_by(code, at, BPF_AND, -1));
	if (!is_ours && pointer.kind != HELD_CONTEXT && pointer.kind != HELD_MARKED)
		return;
	read.is_signed_long = is_ours && is_followed_by(code, at + 1, BPF_ARSH, 0);
	reg = 1 + ((s64)pointer.number + insn->off) / (s64)sizeof(u64);
	while (read.number < WORDS_MAX && word_register(read.number, of_results) != reg)
		read.number++;
	/* After a return, only ON_RETURN means a result by any register but the first. */
	if (read.number == WORDS_MAX || (of_results && read.number && !is_ours)) {
		reads->knows_registers |= shows_knowledge(reg);
	} else if (is_ours || pointer.kind == HELD_MARKED) {
		vec_push(&reads->items, read);
		reads->marked |= 1U << read.number;
	} else {
		reads->bare |= 1U << read.number;
	}
}

void word_reads_find(const struct code *code, bool of_results, struct word_reads *reads)
{
	*reads = (struct word_reads){};
	flow_analyze(code, &reads->flow);
	for (u32 at = 0; at < code->insns.count; at++)
		if (reads->flow.steps[at].is_reached)
			note_read(code, at, of_results, reads);
}

void word_reads_free(struct word_reads *reads)
{
	flow_free(&reads->flow);
	vec_free(&reads->items);
}

static u32 load_size(const struct bpf_insn *insn)
{
	switch (BPF_SIZE(insn->code)) {
	case BPF_B:
		return sizeof(u8);
	case BPF_H:
		return sizeof(u16);
	case BPF_W:
		return sizeof(u32);
	default:
		return sizeof(u64);
	}
}

/* The stack below what the function uses. */
struct spare_stack {
	struct fetch_slots fetch;
	s16 saved; /* r0, with the next registers below it */
};

static void emit_saved(insn_list *out, const struct flow_step *step, s16 saved, bool restore)
{
	for (u32 reg = BPF_REG_0; reg <= BPF_REG_5; reg++) {
		if (step->registers[reg].kind == HELD_NOTHING)
			continue;
		if (restore)
			emit_load(out, reg, BPF_REG_10, saved);
		else
			emit_store(out, BPF_REG_10, saved, reg);
		saved -= sizeof(u64);
	}
}

static void emit_choice(insn_list *out, const struct location *choices, size_t count,
			struct fetch_slots slots)
{
	jump_list exits = {};

	if (count > 1) {
		emit_call(out, BPF_FUNC_get_attach_cookie);
		emit_with_number(out, BPF_AND, BPF_REG_0, LAYOUT_COOKIE_MASK);
	}
	for (size_t i = 1; i < count; i++) {
		size_t other;

		if (location_equals(&choices[i], choices))
			continue;
		other = emit_jump(out, BPF_JNE, BPF_REG_0, (s32)i);
		fetch_emit(out, &choices[i], slots);
		vec_push(&exits, emit_jump(out, BPF_JA, 0, 0));
		land(out, other);
	}
	fetch_emit(out, choices, slots);
	land_all(out, &exits);
}

/* Fetches the word to the stack with all registers kept, and has the instruction read it there. */
static void emit_detour(insn_list *out, const struct code *code, const struct flow *flow,
			const struct word_read *read, const struct location *choices, size_t count)
{
	const struct flow_step *step = &flow->steps[read->at];
	const s16 top = (s16)-flow_frame_size(flow, read->at);
	const struct spare_stack spare = { { top - 8, top - 16 }, top - 24 };
	struct bpf_insn insn = code->insns.items[read->at];
	const u8 pointer = read->is_by_helper ? BPF_REG_3 : insn.src_reg;
	const s32 added = step->registers[pointer].number;
	const s16 value = (s16)(spare.fetch.scratch + (added + insn.off) % sizeof(u64));

	emit_saved(out, step, spare.saved, false);
	emit_with_register(out, BPF_MOV, BPF_REG_1, pointer);
	if (added)
		emit_with_number(out, BPF_ADD, BPF_REG_1, -added);
	emit_store(out, BPF_REG_10, spare.fetch.context, BPF_REG_1);
	emit_choice(out, choices, count, spare.fetch);
	emit_store(out, BPF_REG_10, spare.fetch.scratch, BPF_REG_3);
	emit_saved(out, step, spare.saved, true);
	if (read->is_by_helper) {
		emit_with_register(out, BPF_MOV, BPF_REG_3, BPF_REG_10);
		emit_with_number(out, BPF_ADD, BPF_REG_3, value);
	} else {
		insn.src_reg = BPF_REG_10;
		insn.off = value;
	}
	vec_push(out, insn);
}

bool word_read_redirect(struct code *code, const struct flow *flow, const struct word_read *read,
			const struct location *place)
{
	insn_list out = {};
	bool done;

	emit_detour(&out, code, flow, read, place, 1);
	done = code_replace(code, read->at, &out);
	vec_free(&out);
	return done;
}

static void emit_direct(insn_list *out, const struct bpf_insn *load, const struct location *place)
{
	fetch_emit_direct(out, place, load->dst_reg, load->src_reg);
	if (load->off % sizeof(u64))
		emit_with_number(out, BPF_RSH, load->dst_reg,
				 (s32)(load->off % sizeof(u64) * CHAR_BIT));
	emit_extension(out, load->dst_reg, load_size(load), BPF_MODE(load->code) == LOAD_SIGNED);
}

/* A word of a 32-bit process whose type we do not know takes the sign that the script gives it. */
static struct location as_declared(struct location place, const struct word_read *read)
{
	if (place.flags & LOCATION_UNTYPED && read->is_signed_long && place.size < sizeof(u64))
		place.flags |= LOCATION_SIGNED;
	place.flags &= ~LOCATION_UNTYPED;
	return place;
}

static bool redirect(struct code *code, const struct word_reads *reads,
		     const struct word_read *read, u8 compiled_for,
		     const struct word_places *places, size_t count)
{
	const struct location usual = location_in(compiled_for);
	VEC(struct location) choices = {};
	insn_list out = {};
	bool all_agree = true, done = true;

	for (size_t i = 0; i < count; i++) {
		vec_push(&choices, as_declared(places[i].items[read->number], read));
		all_agree &= location_equals(vec_last(&choices), choices.items);
	}
	if (read->is_muted)
		code->insns.items[read->at + 1].imm = -1;
	if (!all_agree || !location_equals(choices.items, &usual)) {
		if (all_agree && !read->is_by_helper && fetch_is_direct(choices.items))
			emit_direct(&out, &code->insns.items[read->at], choices.items);
		else
			emit_detour(&out, code, &reads->flow, read, choices.items,
				    all_agree ? 1 : count);
		done = code_replace(code, read->at, &out);
	}
	vec_free(&out);
	vec_free(&choices);
	return done;
}

bool word_reads_redirect(struct code *code, const struct word_reads *reads, bool of_results,
			 const struct word_places *places, size_t count)
{
	/* From the end, so that the indexes of the others stay right. */
	for (size_t i = reads->items.count; count && i--;) {
		const struct word_read *read = &reads->items.items[i];

		if (!redirect(code, reads, read, word_register(read->number, of_results), places,
			      count))
			return false;
	}
	return true;
}
