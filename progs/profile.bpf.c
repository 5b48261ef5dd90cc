/* `profile`: counts the stacks of samples, none of which leaves the kernel. */
#include "prelude.h"

struct place {
	comm_t comm;
	__u32 pid;
	callstack_t stack;
};

COUNT(samples, struct place);

SEC("perf_event")
int sample(void *ctx)
{
	count(samples, comm(), pid(), full_stack());
	return 0;
}
