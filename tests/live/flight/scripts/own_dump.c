/* A script with a function of its own that is called dump. */
#include <bpftrace-lite.h>

static void dump(void)
{
	exit();
}

BEGIN(begin)
{
	dump();
}
