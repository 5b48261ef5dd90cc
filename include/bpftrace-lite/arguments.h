/* Reading a function's arguments and result from the context of whichever probe reaches it. */
#pragma once

#include "probe_abi.h"

/* Words of struct pt_regs, whose order is the kernel's ABI. */
#if defined(__TARGET_ARCH_arm64)
#define BTL_ARGUMENT_WORD(n) (n)
#define BTL_RESULT_WORD 0
#else
#define BTL_ARGUMENT_WORD(n) ((n) < 4 ? 14 - (n) : 13 - (n)) /* di, si, dx, cx, r8, r9 */
#define BTL_RESULT_WORD 10				     /* ax */
#endif
#define BTL_SYSCALL_WORD 2 /* after the common fields and the call's number */

/* The verifier wants a constant offset from ctx, so the compiler must not merge two such loads. */
#define BTL_CONTEXT_WORD(ctx, index)                        \
	({                                                  \
		__u64 btl_word;                             \
                                                            \
		asm volatile("%0 = *(u64 *)(%1 + %2)"       \
			     : "=r"(btl_word)               \
			     : "r"(ctx), "i"(8 * (index))); \
		btl_word;                                   \
	})

/* The verifier knows the form, and drops the other branches. */
#define btl_argument(ctx, form, n)                                               \
	({                                                                       \
		__u64 btl_value = 0;                                             \
                                                                                 \
		if (form == BTL_FORM_TRAMPOLINE)                                 \
			bpf_get_func_arg(ctx, n, &btl_value);                    \
		else if (form == BTL_FORM_SYSCALL)                               \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_SYSCALL_WORD + n); \
		else                                                             \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_ARGUMENT_WORD(n)); \
		btl_value;                                                       \
	})

#define btl_result(ctx, form, n)                                                       \
	({                                                                             \
		_Static_assert(n == 0, "ON_RETURN() takes one parameter: the result"); \
		__u64 btl_value = 0;                                                   \
                                                                                       \
		if (form == BTL_FORM_TRAMPOLINE)                                       \
			bpf_get_func_ret(ctx, &btl_value);                             \
		else if (form == BTL_FORM_SYSCALL)                                     \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_SYSCALL_WORD);           \
		else                                                                   \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_RESULT_WORD);            \
		btl_value;                                                             \
	})
