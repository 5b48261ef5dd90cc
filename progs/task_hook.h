/*
 * Programs that must see every fork, exec or exit. A recent kernel can preempt a program on a
 * tracepoint, and then skips it on that CPU until it has finished. So each has a spare, which is
 * attached after it, and does its work for the hits that it was skipped on.
 */
#pragma once

#define TASK_HOOK_SPARE_SUFFIX "_spare"
#define TASK_HOOK_SECTION ".data.made_up"

#ifdef __bpf__

#define TASK_HOOK_MARKS 1024

/* The hits that spares have made up for. */
__u64 btl_made_up SEC(TASK_HOOK_SECTION);

/* A thread leaves its id as a mark for the spare. Nothing else is its own if it is preempted. */
#define TASK_HOOK(tracepoint, name) TASK_HOOK_NAMED(tracepoint, name)
#define TASK_HOOK_NAMED(tracepoint, name)                                                \
	static __u32 name##_marks[TASK_HOOK_MARKS];                                      \
	static __always_inline int name##_body(struct bpf_raw_tracepoint_args *ctx);     \
	SEC("raw_tp/" #tracepoint) int name(struct bpf_raw_tracepoint_args *ctx)         \
	{                                                                                \
		const __u32 thread = bpf_get_current_pid_tgid();                         \
                                                                                         \
		name##_body(ctx);                                                        \
		name##_marks[thread % TASK_HOOK_MARKS] = thread;                         \
		return 0;                                                                \
	}                                                                                \
	SEC("raw_tp/" #tracepoint) int name##_spare(struct bpf_raw_tracepoint_args *ctx) \
	{                                                                                \
		const __u32 thread = bpf_get_current_pid_tgid();                         \
		__u32 *mark = &name##_marks[thread % TASK_HOOK_MARKS];                   \
                                                                                         \
		if (*mark == thread) {                                                   \
			*mark = 0;                                                       \
			return 0;                                                        \
		}                                                                        \
		__sync_fetch_and_add(&btl_made_up, 1);                                   \
		return name##_body(ctx);                                                 \
	}                                                                                \
	static __always_inline int name##_body(struct bpf_raw_tracepoint_args *ctx)

#endif
