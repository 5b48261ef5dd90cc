/* Telling one call of a user function from another, alike in the gate and in `latency`. */
#pragma once

#include <bpftrace-lite/calls.h>
#include <bpftrace-lite/cookies.h>
#include "gate.h"

#if defined(__TARGET_ARCH_arm64)
#define FRAME_POINTER_WORD 29
#else
#define FRAME_POINTER_WORD 4
#endif

static __always_inline __u64 entry_stack_pointer(void *ctx, union gate_cookie cookie)
{
	if (cookie.by_frame_pointer)
		return BTL_CONTEXT_WORD(ctx, FRAME_POINTER_WORD) - cookie.popped;
	return btl_stack_pointer(ctx) - cookie.popped;
}

static __always_inline __u64 user_call_id_at(void *ctx, int is_go, __u64 sp)
{
	const __u64 goroutine = is_go ? btl_find_goroutine(ctx, &sp) : 0;

	return btl_frame_id(bpf_get_current_pid_tgid() >> 32, goroutine, sp);
}

static __always_inline __u64 user_call_id(void *ctx, int is_go)
{
	const union gate_cookie cookie = { .word = bpf_get_attach_cookie(ctx) };

	return user_call_id_at(ctx, is_go, entry_stack_pointer(ctx, cookie));
}
