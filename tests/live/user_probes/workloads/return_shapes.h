/*
 * For programs that try return probes. Each function named timed_* takes its own number and returns
 * it. The program prints "NUMBER ENTRIES RETURNS" for each, as its source has them.
 */
#pragma once

#include <stdio.h>

#if defined(__clang__)
#define OPAQUE __attribute__((noinline, weak))
#else
#define OPAQUE __attribute__((noipa))
#endif

#define FUNCTION(name, code)                                                             \
	__asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name ":\n" code \
		"\n.size " #name ", . - " #name)

#define ROUNDS 20

static inline void expect(int number, int entries, int returns)
{
	printf("%d %d %d\n", number, entries, returns);
}
