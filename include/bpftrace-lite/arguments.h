/* Reading a function's arguments and result from the context of whichever probe reaches it. */
#pragma once

#include "probe_abi.h"

/* Words of struct pt_regs, whose order is the kernel's ABI. */
#if defined(__TARGET_ARCH_arm64)
#define BTL_ARGUMENT_WORD(n) (n)
#define BTL_RESULT_WORD(n) (n)
#else
#define BTL_ARGUMENT_WORD(n) ((n) < 4 ? 14 - (n) : 13 - (n)) /* di, si, dx, cx, r8, r9 */
/* ax, bx, cx, di, si, r8: where Go has them */
#define BTL_RESULT_WORD(n) ((n) == 0 ? 10 : (n) == 1 ? 5 : (n) == 2 ? 11 : (n) < 5 ? 17 - (n) : 9)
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

/* Whether a parameter's declaration, such as `long size`, has a signed type of 64 bits. */
#define BTL_IS_SIGNED_LONG(declaration)                                 \
	(__builtin_types_compatible_p(void(declaration), void(long)) || \
	 __builtin_types_compatible_p(void(declaration), void(long long)))

/*
 * Reads the register in which C has a value. In a uprobe it may be elsewhere, so the tool looks for
 * a load that is followed by these idle instructions, and redirects it (probes/arguments/reads.c).
 * A `mask` of 0 clears the value unless the tool has done that. The compiler drops unused reads.
 */
#define BTL_REGISTER(ctx, index, mask, declaration)          \
	({                                                   \
		__u64 btl_word;                              \
                                                             \
		asm("%0 = *(u64 *)(%1 + %2)\n"               \
		    "%0 &= %3\n"                             \
		    ".if %4\n"                               \
		    "%0 s>>= 0\n"                            \
		    ".endif"                                 \
		    : "=r"(btl_word)                         \
		    : "r"(ctx), "i"(8 * (index)), "i"(mask), \
		      "i"(BTL_IS_SIGNED_LONG(declaration))); \
		btl_word;                                    \
	})

/* The verifier knows the form, and drops the other branches. */
#define btl_argument(ctx, name, n, declaration)                                               \
	({                                                                                    \
		__u64 btl_value = 0;                                                          \
                                                                                              \
		if (btl_form_##name == BTL_FORM_TRAMPOLINE)                                   \
			bpf_get_func_arg(ctx, n, &btl_value);                                 \
		else if (btl_form_##name == BTL_FORM_SYSCALL)                                 \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_SYSCALL_WORD + n);              \
		else                                                                          \
			btl_value = BTL_REGISTER(ctx, BTL_ARGUMENT_WORD(n), -1, declaration); \
		btl_value;                                                                    \
	})

/* Only a user function has more than one result. */
#define btl_result(ctx, name, n, declaration)                                                   \
	({                                                                                      \
		__u64 btl_value = 0;                                                            \
                                                                                                \
		if (btl_form_##name == BTL_FORM_REGISTERS)                                      \
			btl_value =                                                             \
				BTL_REGISTER(ctx, BTL_RESULT_WORD(n), n ? 0 : -1, declaration); \
		else if (!n && btl_form_##name == BTL_FORM_TRAMPOLINE)                          \
			bpf_get_func_ret(ctx, &btl_value);                                      \
		else if (!n)                                                                    \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_SYSCALL_WORD);                    \
		btl_extended(btl_value, btl_result_size_##name);                                \
	})

static __always_inline __u64 btl_extended(__u64 value, __s8 size)
{
	if (size < 0)
		return (__s64)(value << (64 + 8 * size)) >> (64 + 8 * size);
	return size ? value << (64 - 8 * size) >> (64 - 8 * size) : 0;
}

/* The values for a program's parameters, each after a comma. */
#define BTL_VALUES(read, name, ...)                                                      \
	BTL_SEVENTH(, ##__VA_ARGS__, BTL_VALUES6, BTL_VALUES5, BTL_VALUES4, BTL_VALUES3, \
		    BTL_VALUES2, BTL_VALUES1, BTL_VALUES0)                               \
	(read, name, ##__VA_ARGS__)
#define BTL_SEVENTH(none, a, b, c, d, e, f, seventh, ...) seventh
#define BTL_VALUES0(read, name, ...)
#define BTL_VALUES1(read, name, a) , (void *)read(ctx, name, 0, a)
#define BTL_VALUES2(read, name, a, b) BTL_VALUES1(read, name, a), (void *)read(ctx, name, 1, b)
#define BTL_VALUES3(read, name, a, b, c) \
	BTL_VALUES2(read, name, a, b), (void *)read(ctx, name, 2, c)
#define BTL_VALUES4(read, name, a, b, c, d) \
	BTL_VALUES3(read, name, a, b, c), (void *)read(ctx, name, 3, d)
#define BTL_VALUES5(read, name, a, b, c, d, e) \
	BTL_VALUES4(read, name, a, b, c, d), (void *)read(ctx, name, 4, e)
#define BTL_VALUES6(read, name, a, b, c, d, e, f) \
	BTL_VALUES5(read, name, a, b, c, d, e), (void *)read(ctx, name, 5, f)
