/* Fills one more cell at each call of the workload `feed`: 32 for each key. */
#include <bpftrace-lite.h>

#include "fed.h"

HIST(spread, u32);

static u32 calls;

SEC("raw_tp/sys_enter")
int take(u64 *ctx)
{
	if (fed_by(ctx).channel == 0 && in_target((void *)bpf_get_current_task())) {
		hist(spread, 32 + calls % 32, calls / 32);
		calls++;
	}
	return 0;
}
