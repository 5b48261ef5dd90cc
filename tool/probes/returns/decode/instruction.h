/* Machine instructions, reduced to what following a function's control flow needs. */
#pragma once

#include "base/containers/vec.h"

#define NO_REGISTER 0 /* general registers are numbered from 1 */
#define LONGEST_INSTRUCTION 15

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* a conditional jump */
	FLOW_RETURN,
	FLOW_TRAP,
};

/* base + (index << shift) + constant; with a `load_size`, the memory there, plus `addend`. */
struct expression {
	u64 constant;
	u8 base, index, shift, addend;
	u8 load_size;
	bool is_signed; /* the loaded value, or else the index, is sign-extended */
};

struct instruction {
	u64 address;
	u64 target; /* of a direct call or jump, or 0 */
	u8 size;
	u8 flow;
	u16 popped; /* the bytes that a return takes off the stack */

	u64 written;	/* a bit for each register that it changes */
	u8 result;	/* the one among them that gets `value`, if any */
	bool has_value; /* of `result`, or of an indirect jump's target */
	struct expression value;

	u32 cases;	      /* if it may check the range of a switch, the size of that range */
	bool releases_stack;  /* it may belong to an epilogue */
	bool is_unprobeable;  /* the kernel refuses a uprobe on it, or runs it wrongly */
	bool is_skippable;    /* and it changes no general register, flag or memory */
	bool has_lock_prefix; /* which glibc jumps over while there is only one thread */

	/* For x86 only. */
	bool is_emulated; /* under a uprobe; the others are single-stepped */
	bool is_brief;	  /* it cannot block, and moves the stack pointer only by `stack_growth` */
	bool changes_result;	/* if it is brief */
	bool reads_canary;	/* of the stack protector */
	bool is_brief_in_frame; /* it is brief if the frame pointer is one, and leaves that alone */
	bool unwinds_frame; /* it sets the stack pointer to the frame pointer less `stack_growth` */
	s32 stack_growth;
};

typedef VEC(struct instruction) instruction_list;

/* capstone.h stays out of headers: since version 5, its bpf_insn clashes with <linux/bpf.h>'s. */
struct decoder {
	size_t handle; /* a csh */
	struct cs_insn *scratch;
	u16 machine; /* EM_X86_64, EM_386 or EM_AARCH64 */
};

/* These get an instruction with only its address set. False if the bytes are none. */
bool decode_x86(struct decoder *decoder, const u8 *code, size_t size, struct instruction *out);
bool decode_arm64(struct decoder *decoder, const u8 *code, size_t size, struct instruction *out);

static inline u64 instruction_end(const struct instruction *instruction)
{
	return instruction->address + instruction->size;
}
