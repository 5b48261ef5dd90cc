/* One aggregate of each kind, each on a channel of the workload `feed`. */
#include <bpftrace-lite.h>

#include "fed.h"

HIST(bio); /* the name of a kernel type */
HIST(wait_ns);
HIST(size_bytes, u32);
LINEAR_HIST(small, -10, 10, 3);
LINEAR_HIST(coarse_us, 0, 1000000, 250000);
COUNT(hits);
SUM(total, u32);
MINIMUM(least, u32);
MAXIMUM(most, u32);
MEAN(average, u32);
STATS(figures, u32);

SEC("raw_tp/sys_enter")
int take(u64 *ctx)
{
	const struct fed fed = fed_by(ctx);
	const s64 with_sign = (s64)fed.value;

	if (fed.channel == 0) {
		hist(bio, fed.value);
	} else if (fed.channel == 1) {
		hist(bio, with_sign);
	} else if (fed.channel == 2) {
		hist(wait_ns, fed.value);
		hist(coarse_us, fed.value);
		count(hits);
	} else if (fed.channel == 3) {
		hist(size_bytes, fed.value, fed.key);
	} else if (fed.channel == 4) {
		hist(small, with_sign);
	} else if (fed.channel == 5) {
		sum(total, with_sign, fed.key);
		minimum(least, with_sign, fed.key);
		maximum(most, with_sign, fed.key);
		mean(average, with_sign, fed.key);
		stats(figures, with_sign, fed.key);
	}
	return 0;
}
