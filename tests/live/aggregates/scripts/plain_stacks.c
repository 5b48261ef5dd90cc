/* Counts the target's calls by stack in a plain map. Channel 1 takes a call back. */
#include <bpftrace-lite.h>

#include "fed.h"

struct path {
	int user_stack_id;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct path);
	__type(value, u64);
} paths SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(key_size, sizeof(u32));
} traces SEC(".maps");

SEC("raw_tp/sys_enter")
int take(u64 *ctx)
{
	struct path path = {};
	const u64 zero = 0;
	struct fed fed;
	u64 *times;

	if (!in_target(bpf_get_current_task_btf()))
		return 0;
	fed = fed_by(ctx);
	if (fed.channel > 1)
		return 0;
	path.user_stack_id = (int)bpf_get_stackid(ctx, &traces, BPF_F_USER_STACK);
	bpf_map_update_elem(&paths, &path, &zero, BPF_NOEXIST);
	times = bpf_map_lookup_elem(&paths, &path);
	if (times)
		*times += fed.channel ? -1 : 1;
	return 0;
}
