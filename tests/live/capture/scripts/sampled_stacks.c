/* Prints how many frames the user stack has at each sample. */
#include <bpftrace-lite.h>

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	u64 frames[8];
	const long size = bpf_get_stack(ctx, frames, sizeof(frames), BPF_F_USER_STACK);

	if (size >= 0)
		printf("%lu\n", size / sizeof(*frames));
	return 0;
}
