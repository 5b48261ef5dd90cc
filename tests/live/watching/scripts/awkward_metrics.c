/* Names and keys that Prometheus cannot take as they are, fed by the workload `feed`. */
#include <bpftrace-lite.h>

#include "../../aggregates/scripts/fed.h"

struct clashing {
	u32 le, overflow;
	struct {
		u32 innerName;
	} outer;
};

COUNT(texts, char[8]);
COUNT(clashes, struct clashing);
HIST(read_us);
HIST(read_ms);
SUM(sent_bytes);
MAXIMUM(queue_count);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2);
	__type(key, u64);
	__type(value, u64);
} tiny SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, u64);
	__type(value, u64);
} recent SEC(".maps");

SEC("raw_tp/sys_enter")
int take(u64 *ctx)
{
	const struct fed fed = fed_by(ctx);
	char text[8];

	if (!in_target(bpf_get_current_task_btf()))
		return 0;
	__builtin_memcpy(text, &fed.value, sizeof(text));
	if (fed.channel == 0) {
		count(texts, text);
	} else if (fed.channel == 1) {
		count(clashes, (struct clashing){ 1, 2, { 3 } });
		hist(read_us, fed.value);
		hist(read_ms, fed.value);
		sum(sent_bytes, fed.value);
		maximum(queue_count, fed.value);
	} else if (fed.channel == 2) {
		bpf_map_update_elem(&tiny, &fed.key, &fed.value, BPF_ANY);
	} else if (fed.channel == 3) {
		bpf_map_delete_elem(&tiny, &fed.key);
	} else if (fed.channel == 4) {
		printf("told %llu", fed.value);
	} else if (fed.channel == 5) {
		bpf_map_update_elem(&recent, &fed.key, &fed.value, BPF_ANY);
	}
	return 0;
}
