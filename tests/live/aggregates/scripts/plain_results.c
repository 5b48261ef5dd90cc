/* Results kept as plain libbpf scripts keep them, from what the workload `feed` sends. */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

#include "fed.h"

#define SLOTS 8

struct spread {
	u32 slots[SLOTS];
	char comm[16];
};

struct totals {
	u64 calls, bytes;
};

struct path {
	u32 tgid;
	int user_stack_id, kern_stack_id;
	char comm[16];
};

/* None has a size. */
#define MAP(name, kind, key_type, value_type)      \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__type(key, key_type);             \
		__type(value, value_type);         \
	} name SEC(".maps")

MAP(spreads, HASH, u32, struct spread);
MAP(per_cpu, PERCPU_HASH, u32, struct totals);
MAP(paths, HASH, struct path, u64);
MAP(unspread, HASH, u32, struct spread);
MAP(by_stack, HASH, int, u64);
MAP(start, HASH, u32, u64);
MAP(in_flight, HASH, u32, u64);

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(key_size, sizeof(u32));
} traces SEC(".maps");

/* It picks out the test's calls by their value. */
const volatile u64 wanted_value;

u64 seen, never_set, per_key[4];
static u64 zeroes[8];

static __always_inline void *entry_of(void *map, const void *key)
{
	bpf_map_update_elem(map, key, zeroes, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, key);
}

SEC("raw_tp/sys_enter")
int take(u64 *ctx)
{
	const struct fed fed = fed_by(ctx);
	struct path path = { .tgid = bpf_get_current_pid_tgid() >> 32, .kern_stack_id = -1 };
	const u32 key = fed.key, one = 1;
	struct spread *spread;
	struct totals *totals;
	u64 *times, *start_time;
	int stack;

	if (fed.channel != 9 || fed.value != wanted_value)
		return 0;
	path.user_stack_id = (int)bpf_get_stackid(ctx, &traces, BPF_F_USER_STACK);
	bpf_get_current_comm(path.comm, sizeof(path.comm));
	spread = entry_of(&spreads, &one);
	totals = entry_of(&per_cpu, &one);
	times = entry_of(&paths, &path);
	start_time = entry_of(&start, &key);
	if (!spread || !totals || !times || !start_time || !entry_of(&in_flight, &key))
		return 0;
	if (bpf_ktime_get_ns() - *start_time < 2)
		return 0;
	if (!key)
		bpf_map_delete_elem(&in_flight, &key);
	bpf_get_current_comm(spread->comm, sizeof(spread->comm));
	__sync_fetch_and_add(&spread->slots[key % SLOTS], 1);
	totals->calls++;
	totals->bytes += key;
	__sync_fetch_and_add(times, 1);
	__sync_fetch_and_add(&seen, 1);
	__sync_fetch_and_add(&per_key[key % 4], 1);
	stack = (int)bpf_get_stackid(ctx, &traces, 0);
	entry_of(&by_stack, &stack);
	spread = entry_of(&unspread, &one);
	if (spread)
		bpf_get_current_comm(spread->comm, sizeof(spread->comm));
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
