/* build: -momit-leaf-frame-pointer */
/* Calls a function that sets up a frame and one that does not, then makes a system call. */
#include <unistd.h>

#include "burn.h"

void framed(void);
void bare(void);

static volatile int calls;

FRAME void bare(void)
{
	__asm__ volatile("");
}

FRAME void framed(void)
{
	bare();
	calls++;
}

FRAME static void caller(void)
{
	framed();
	getppid();
	calls++;
}

int main(void)
{
	caller();
	return 0;
}
