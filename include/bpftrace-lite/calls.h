/* Goroutines, which stand in for threads where a script times a Go function. */
#pragma once

#include "arguments.h"
#include "call_abi.h"

#if defined(__TARGET_ARCH_arm64)
#define BTL_STACK_POINTER_WORD 31
#define BTL_GOROUTINE_WORD 28
#else
#define BTL_STACK_POINTER_WORD 19
#define BTL_GOROUTINE_WORD 1 /* r14 */
#endif

/*
 * For code that works on either side of a return instruction. The idle instruction tells the tool
 * to leave this read as it is (probes/returns/view.c).
 */
static __always_inline __u64 btl_stack_pointer(void *ctx)
{
	__u64 sp;

	asm volatile("%0 = *(u64 *)(%1 + %2)\n"
		     "%0 |= 0"
		     : "=r"(sp)
		     : "r"(ctx), "i"(8 * BTL_STACK_POINTER_WORD));
	return sp;
}

/*
 * Go keeps its goroutine in a register, and that starts with the bounds of its stack. Returns 0 in
 * code that uses the register otherwise. `sp` becomes an offset, which survives a move of the
 * stack.
 */
static __always_inline __u64 btl_find_goroutine(void *ctx, __u64 *sp)
{
	const __u64 goroutine = BTL_CONTEXT_WORD(ctx, BTL_GOROUTINE_WORD);
	__u64 stack[2];

	if (bpf_probe_read_user(stack, sizeof(stack), (void *)goroutine) || *sp < stack[0] ||
	    *sp > stack[1])
		return 0;
	*sp -= stack[1];
	return goroutine;
}

/*
 * A call is known by its process and its stack pointer at entry. Its thread is no part of that,
 * since fibers and goroutines change threads. The multipliers are odd, and spread the bits.
 */
static __always_inline __u64 btl_frame_id(__u32 process, __u64 goroutine, __u64 sp)
{
	return (process * 0x9e3779b97f4a7c15ULL + goroutine) * 0xd1342543de82ef95ULL + sp;
}

static __always_inline __u64 btl_goroutine_id(void *ctx, const volatile struct btl_call_form *form)
{
	__u64 sp, goroutine;

	if (!form->is_go)
		return 0;
	sp = btl_stack_pointer(ctx);
	goroutine = btl_find_goroutine(ctx, &sp);
	return goroutine ? btl_frame_id(bpf_get_current_pid_tgid() >> 32, goroutine, 0) : 0;
}

/*
 * What a stopwatch without a key goes by, unless it is 0. Within ON_ENTRY() and ON_RETURN() a
 * parameter hides this; elsewhere its presence tells the tool that a stopwatch goes by thread.
 */
static const volatile __u64 btl_goroutine __attribute__((unused)) = 0;
