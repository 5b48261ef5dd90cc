/*
 * What is known of a sample's user stack. From the rings to the unwinding stage it lies right after
 * the sample's last byte, outside the size in its header.
 */
#pragma once

#include "capture/rings/sampling.h"
#include "symbols/unwind/walk.h"

#define COPY_REGISTERS __builtin_popcountll(ALL_REGISTERS)
#define USUAL_COPY (64 << 10) /* enough for nearly every stack */

struct stack_copy {
	u64 address_space; /* as BPF knows it; 0 if the kernel made the copy */
	u32 size;
	u16 return_count;
	u8 flags;	    /* of struct btl_piece */
	bool has_registers; /* else there is only the sample's chain */

	/* The registers of ALL_REGISTERS, the stack padded to 8 bytes, and the diverted returns. */
	u64 words[];
};

static inline const u8 *stack_copy_bytes(const struct stack_copy *copy)
{
	return (const u8 *)(copy->words + COPY_REGISTERS);
}

static inline const struct diverted_return *stack_copy_returns(const struct stack_copy *copy)
{
	return (const void *)(stack_copy_bytes(copy) + ROUND_UP(copy->size, 8));
}

/* The body of a PRIVATE_UNCOUNTED record. The chain, the key and a struct stack_copy follow. */
struct uncounted_sample {
	u32 chain_depth;
	u32 key_size; /* padded to 8 bytes */
	u64 words[];
};
