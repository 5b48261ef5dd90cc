/* Sending from code that has no ctx at hand. The tool's side is tool/probes/guard/context.c. */
#pragma once

#include "buffer.h"
#include "plain_abi.h"

/* The bytes that a slot of btl_scratch has for its payload. The tool sets it. */
const volatile __u32 btl_slot_size = 0;
BTL_DECLARED(BTL_SLOT_SIZE_CONSTANT);

static __always_inline void *btl_program_context(void)
{
	void *context;

	asm volatile("%0 = " BTL_STRING(BTL_CONTEXT_MARK) " ll" : "=r"(context));
	return context;
}

/* A slot's payload, zeroed so that no earlier event shows through. NULL is a counted loss. */
static __always_inline btl_word *btl_take_zeroed(__u64 size, __u64 tag)
{
	btl_word *slot = btl_take_slot(BTL_SLOTS_MAX, tag);

	if (!slot)
		return 0;
	if (__builtin_constant_p(size) && size <= 512)
		__builtin_memset(slot + 1, 0, size);
	else /* a read that fails leaves zeroes */
		bpf_probe_read_kernel(slot + 1, size, 0);
	return slot + 1;
}

static __always_inline void btl_give_back(void *payload)
{
	asm volatile("" ::: "memory");
	((volatile btl_word *)payload)[-1] = 0;
}
