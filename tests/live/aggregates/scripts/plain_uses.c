/* Maps and globals whose names say nothing of their use, fed by the workload `feed`. */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

#include "fed.h"

struct figures {
	u64 calls, largest;
	u32 last_value;
};

struct note {
	u64 key;
};

#define MAP(name, kind, entries, value_type)       \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, entries);      \
		__type(key, u32);                  \
		__type(value, value_type);         \
	} name SEC(".maps")

/* Results. */
MAP(restarts, HASH, 8, u64);
MAP(job_starts_total, HASH, 8, u64);
MAP(cpu_temp, HASH, 2, u64);
MAP(heap, PERCPU_ARRAY, 1, struct figures);
u64 start_max, tmp_total;

/* Scratch space. */
MAP(totals, HASH, 8, u64);
MAP(counts, PERCPU_ARRAY, 1, struct note);
MAP(members, HASH, 8, u64);
u64 previous;

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 8);
	__type(value, u64);
} backlog SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(u32));
} notes SEC(".maps");

static __noinline void add_to(u64 *total, u64 amount)
{
	*total += amount;
}

static __always_inline void keep_results(u32 key, u64 value)
{
	const u64 *known = bpf_map_lookup_elem(&job_starts_total, &key);
	const u64 next = known ? *known + 1 : 1, nothing = 0;
	struct figures *figures = bpf_map_lookup_elem(&heap, &(u32){ 0 });
	u64 *count;

	bpf_map_update_elem(&job_starts_total, &key, &next, BPF_ANY);
	bpf_map_update_elem(&cpu_temp, &key, &value, BPF_ANY);
	bpf_map_update_elem(&restarts, &key, &nothing, BPF_NOEXIST);
	count = bpf_map_lookup_elem(&restarts, &key);
	if (!count || !figures)
		return;
	__sync_fetch_and_add(count, 1);
	if (!value)
		bpf_map_delete_elem(&restarts, &key);
	figures->calls++;
	figures->largest = value > figures->largest ? value : figures->largest;
	figures->last_value = value;
	if (value > start_max)
		start_max = value;
	add_to(&tmp_total, value);
}

SEC("raw_tp/sys_enter")
int take(u64 *ctx)
{
	const struct fed fed = fed_by(ctx);
	const u64 now = bpf_ktime_get_ns(), *began;
	const u32 key = fed.key;
	struct note *note;

	if (fed.channel != 8)
		return 0;
	keep_results(key, fed.value);
	began = bpf_map_lookup_elem(&totals, &key);
	note = bpf_map_lookup_elem(&counts, &(u32){ 0 });
	if (note && began) {
		note->key = now - *began + (now - previous);
		bpf_perf_event_output(ctx, &notes, BPF_F_CURRENT_CPU, note, sizeof(*note));
	}
	bpf_map_update_elem(&totals, &key, &now, BPF_ANY);
	previous = now;
	if (bpf_map_lookup_elem(&members, &key))
		bpf_map_delete_elem(&members, &key);
	else
		bpf_map_update_elem(&members, &key, &now, BPF_ANY);
	bpf_map_push_elem(&backlog, &now, BPF_EXIST);
	if (!fed.value)
		__bpf_printk("%u", key);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
