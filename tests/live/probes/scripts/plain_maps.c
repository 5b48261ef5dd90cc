/* A plain libbpf script for old kernels: a program of each type, and no call of our header's. */
#include <vmlinux.h>
#include <bpf/bpf_helpers.h>

#ifndef MAP_FLAGS
#define MAP_FLAGS 0
#endif

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, MAP_FLAGS);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u64);
} seen SEC(".maps");

#define PROGRAM(name, section)                                     \
	SEC("?" section) int name(void *ctx)                       \
	{                                                          \
		const u32 key = 1;                                 \
		const u64 value = 7;                               \
                                                                   \
		bpf_map_update_elem(&seen, &key, &value, BPF_ANY); \
		return 0;                                          \
	}

PROGRAM(raw_tp, "raw_tp/sched_process_exit")
PROGRAM(tp_btf, "tp_btf/sched_process_exit")
PROGRAM(fentry, "fentry/do_exit")
PROGRAM(sample, "perf_event/page-faults/period=1/")
PROGRAM(tracepoint, "tracepoint/sched/sched_process_exit")
PROGRAM(kprobe, "kprobe/do_exit")
PROGRAM(uprobe, "uprobe/libc:exit")
