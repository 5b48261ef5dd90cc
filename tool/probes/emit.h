/* Writing BPF instructions, for the code that the tool adds to a program. */
#pragma once

#include "script/patch/code.h"

static inline void emit(insn_list *out, u8 code, u8 dst, u8 src, s16 offset, s32 number)
{
	vec_push(out, (struct bpf_insn){ code, dst, src, offset, number });
}

static inline void emit_load(insn_list *out, u8 to, u8 base, s16 offset)
{
	emit(out, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

static inline void emit_store(insn_list *out, u8 base, s16 offset, u8 from)
{
	emit(out, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

static inline void emit_with_number(insn_list *out, u8 operation, u8 reg, s32 number)
{
	emit(out, BPF_ALU64 | operation | BPF_K, reg, 0, 0, number);
}

static inline void emit_with_register(insn_list *out, u8 operation, u8 reg, u8 other)
{
	emit(out, BPF_ALU64 | operation | BPF_X, reg, other, 0, 0);
}

static inline void emit_call(insn_list *out, enum bpf_func_id helper)
{
	emit(out, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

/* A forward jump if the register compares so, or always for BPF_JA. Pass the result to land(). */
static inline size_t emit_jump(insn_list *out, u8 comparison, u8 reg, s32 number)
{
	emit(out, BPF_JMP | comparison | BPF_K, reg, 0, 0, number);
	return out->count - 1;
}

static inline void land(insn_list *out, size_t jump)
{
	out->items[jump].off = (s16)(out->count - jump - 1);
}

typedef VEC(size_t) jump_list;

static inline void land_all(insn_list *code, jump_list *jumps)
{
	vec_for_each(jump, jumps)
		land(code, *jump);
	vec_free(jumps);
}

static inline void emit_wide(insn_list *code, u8 reg, u8 meaning, u32 low, u32 high)
{
	emit(code, BPF_LD | BPF_IMM | BPF_DW, reg, meaning, 0, (s32)low);
	emit(code, 0, 0, 0, 0, (s32)high);
}
