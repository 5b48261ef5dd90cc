/*
 * Ends a thread's stopwatch with the thread. Probes still fire on a thread that is exiting, so its
 * entry stays until the task is freed, which is also the last moment before another can have its
 * address. After the run's end nothing changes: what is left then is unfinished.
 */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "stopwatch.h"
#include "task_hook.h"

/* From this program's context up to a system call's entry, with trampolines. Below a guard page. */
#define EXIT_STACK_WORDS 384

char LICENSE[] SEC("license") = "GPL";

/* Its keys may be places on kernel stacks, as in latency.h. */
const volatile __u8 times_frames SEC(".rodata.settings") = 0;

/* The tool puts the script's map here. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct stopwatch_key);
	__type(value, struct btl_watch);
} STOPWATCH_MAP SEC(".maps");

/* The tasks that have exited, and are not yet freed. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, __u64);
	__type(value, __u8);
} STOPWATCH_EXITED_MAP SEC(".maps");

/* The stopwatches that were still running when their threads went. */
__u64 outlived SEC(STOPWATCH_OUTLIVED_SECTION);

static __always_inline void stop(__u64 number)
{
	const struct stopwatch_key key = { .number = number };

	/* Most keys are absent, and a look-up takes no lock. */
	if (bpf_map_lookup_elem(&STOPWATCH_MAP, &key) &&
	    !(int)bpf_map_delete_elem(&STOPWATCH_MAP, &key))
		__sync_fetch_and_add(&outlived, 1);
}

TASK_HOOK(sched_process_exit, btl_watch_exit)
{
	const __u64 task = bpf_get_current_task(), frame = address_of(ctx);
	const __u8 yes = 1;

	if (has_run_ended())
		return 0;
	bpf_map_update_elem(&STOPWATCH_EXITED_MAP, &task, &yes, BPF_ANY);
	/* The calls that have led here will never return. */
#pragma nounroll
	for (__u64 i = 0; times_frames && i < EXIT_STACK_WORDS; i++)
		stop(frame + 8 * i);
	return 0;
}

static __always_inline int forget(__u64 task)
{
	const int has_exited = !!bpf_map_lookup_elem(&STOPWATCH_EXITED_MAP, &task);

	/* After the end, only the entries of those that had exited by then may go. */
	if (has_exited || !has_run_ended())
		stop(task);
	if (has_exited)
		bpf_map_delete_elem(&STOPWATCH_EXITED_MAP, &task);
	return 0;
}

SEC("raw_tp/sched_process_free")
int btl_watch_free(struct bpf_raw_tracepoint_args *ctx)
{
	return forget(ctx->args[0]);
}

/* On a busy machine a few entries outlast that. The next task at the address must not find one. */
TASK_HOOK(sched_process_fork, btl_watch_fork)
{
	return forget(ctx->args[1]);
}
