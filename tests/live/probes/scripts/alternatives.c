/* A plain libbpf script, with the choices that its loader would have made. */
#include <vmlinux.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(u32));
} hits SEC(".maps");

struct hit {
	char program[16];
};

#define HOOK(name, section)                                                              \
	SEC(section) int name(void *ctx)                                                 \
	{                                                                                \
		struct hit hit = { #name };                                              \
                                                                                         \
		bpf_perf_event_output(ctx, &hits, BPF_F_CURRENT_CPU, &hit, sizeof(hit)); \
		return 0;                                                                \
	}

HOOK(exec_raw, "raw_tp/sched_process_exec")
HOOK(exec_btf, "tp_btf/sched_process_exec")
HOOK(pipe_kprobe, "kprobe/do_pipe2")
HOOK(pipe_fentry, "fentry/do_pipe2")
HOOK(gone, "tracepoint/syscalls/sys_enter_bygone")
HOOK(unaimed, "uprobe")
