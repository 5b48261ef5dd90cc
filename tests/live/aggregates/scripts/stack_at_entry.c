/* Counts user stacks wherever --attach aims it. */
#include <bpftrace-lite.h>

COUNT(paths, callstack_t);

SEC("?entry")
int enter(void *ctx)
{
	count(paths, user_stack());
	return 0;
}
