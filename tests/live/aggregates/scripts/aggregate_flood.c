/* A histogram of what the workload `feed` sends on its first channel. */
#include <bpftrace-lite.h>

#include "fed.h"

HIST(values);

SEC("raw_tp/sys_enter")
int take(u64 *ctx)
{
	const struct fed fed = fed_by(ctx);

	if (fed.channel == 0)
		hist(values, fed.value);
	return 0;
}
