/* What family.c calls, in a library so that it can be loaded late. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT: the name is sdt.h's */

#include <sys/sdt.h>

volatile unsigned short family_called_semaphore __attribute__((section(".probes")));

int family_call(int value);

int family_call(int value)
{
	if (family_called_semaphore)
		DTRACE_PROBE1(family, called, value);
	return value + 1;
}

/* It starts with an instruction that the kernel cannot step. */
__asm__(".pushsection .text\n.globl family_refused\n.type family_refused, %function\n"
	"family_refused:\n"
#ifdef __aarch64__
	"ldxr x0, [sp]\n"
#else
	"inb %dx, %al\n"
#endif
	"ret\n.size family_refused, . - family_refused\n.popsection");
