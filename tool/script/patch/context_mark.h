/* Finds where compiled code asks for its program's context (bpftrace-lite/plain_context.h). */
#pragma once

#include <linux/bpf.h>

#include "base/types.h"
#include "bpftrace-lite/plain_abi.h"

static inline bool has_context_mark(const struct bpf_insn *code, size_t count)
{
	for (size_t i = 0; i + 1 < count; i++)
		if (code[i].code == (BPF_LD | BPF_IMM | BPF_DW) && !code[i].src_reg &&
		    ((u64)(u32)code[i + 1].imm << 32 | (u32)code[i].imm) == BTL_CONTEXT_MARK)
			return true;
	return false;
}
