#include <bpftrace-lite.h>

int ticks;

BEGIN(first)
{
	printf("begin");
}

EVERY(tick, "10ms")
{
	printf("tick %d", ++ticks);
	if (ticks == 3)
		exit();
}

END(last)
{
	printf("end");
}
