/* build: -O1 -momit-leaf-frame-pointer */
/* Callers that are easy to lose: a recursive one, and one whose call is its last instruction. */
#include <unistd.h>

#include "burn.h"

void descend(int depth);
void serve(void);
void launch(void);
void never_called(void);

static volatile int calls;

FRAME void descend(int depth)
{
	calls++;
	if (depth)
		descend(depth - 1);
	getppid();
}

FRAME __attribute__((noreturn)) void serve(void)
{
	descend(3);
	burn(30);
	_exit(0);
}

FRAME void launch(void)
{
	serve();
}

FRAME void never_called(void)
{
	getpid();
}

int main(void)
{
	launch();
}
