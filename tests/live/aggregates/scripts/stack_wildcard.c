/* The tool loads the program again for the second match, with the callbacks that store a stack. */
#include <bpftrace-lite.h>

COUNT(paths, callstack_t);

SEC("tp_btf/sched_process_[ef][xo][er][ck]")
int take(void *ctx)
{
	count(paths, full_stack());
	return 0;
}
