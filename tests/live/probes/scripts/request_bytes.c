/* Fields of block_rq_issue that have kept their places, while later ones moved between kernels. */
#include <bpftrace-lite.h>

STOPWATCH(in_flight);
HIST(sizes, callstack_t);

TRACEPOINT(block, block_rq_issue)
{
	stopwatch_start(in_flight);
	hist(sizes, ctx->bytes, kernel_stack());
	printf("%u bytes at %lu", ctx->bytes, ctx->sector);
	return 0;
}
