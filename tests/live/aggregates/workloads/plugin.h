/* A plugin for `turns`. All have the same code, under another NAME. */
#include <unistd.h>

__attribute__((noinline)) static void NAME(int descriptor)
{
	lseek(descriptor, 0, 0);
	asm volatile("");
}

void enter(int descriptor);

void enter(int descriptor)
{
	NAME(descriptor);
	asm volatile("");
}
