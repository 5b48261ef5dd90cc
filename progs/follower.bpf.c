/*
 * Finds the tasks whose uprobes are not as they should be. It looks at the perf events that a task
 * really has, so it needs no theory of how the kernel passes them on or takes them away.
 */
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include <bpftrace-lite/tasks.h>
#include "follower.h"

/* These are the same in every kernel, and each CO-RE type costs a millisecond to look up. */
struct list_head {
	struct list_head *next;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	const void *task;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct perf_event {
	struct list_head event_entry;
	struct perf_event_attr attr;
};

struct perf_event_context {
	struct list_head event_list;
	struct perf_event_context *parent_ctx;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	struct list_head thread_head;
};

struct task_struct {
	unsigned int flags;
	int pid, tgid;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct signal_struct *signal;
	struct list_head thread_node;
	struct completion *vfork_done;
	struct perf_event_context *perf_event_ctxp;
};

/* Before Linux 6.2. The second context has the software events. */
struct task_struct___two_contexts {
	struct perf_event_context *perf_event_ctxp[2];
};
#pragma clang attribute pop

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define MAX_EVENTS_OF_TASK (1 << 20)
#define MAX_EVENTS_WITHOUT_HELPER 256 /* a task with more is given its events anew */
#define MAX_EXITING_THREADS 8

#define HAS_LOOP_HELPER bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_loop)

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct follower_state);
} btl_follower SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 << 10);
} btl_news SEC(".maps");

static __always_inline struct follower_state *get_state(void)
{
	return bpf_map_lookup_elem(&btl_follower, &(__u32){ 0 });
}

static __always_inline struct perf_event_context *events_of(const struct task_struct *task)
{
	const struct task_struct___two_contexts *older = (const void *)task;

	if (bpf_core_field_exists(task->perf_event_ctxp))
		return BPF_CORE_READ(task, perf_event_ctxp);
	return BPF_CORE_READ(older, perf_event_ctxp[1]);
}

enum id_kind {
	THREAD,
	PROCESS,
};

/* Inlining these makes the programs slower to load. */
static __noinline __u32 id_of(const struct task_struct *task, enum id_kind kind)
{
	return btl_task_id(task, kind == PROCESS);
}

static __noinline int is_in_target(const struct task_struct *task)
{
	return in_target(task);
}

static __always_inline const struct list_head *next_of(const struct list_head *entry)
{
	struct list_head copy = {};

	bpf_probe_read_kernel(&copy, sizeof(copy), entry);
	return copy.next;
}

struct walk {
	const struct list_head *head, *at;
	__u64 tag;
	__u32 generation, has_own;
};

static long visit_event(__u32 index, struct walk *walk)
{
	const struct list_head *at = walk->at;
	const char *event;
	__u64 tag = 0;

	walk->at = at = next_of(at);
	if (!at || at == walk->head)
		return 1;
	event = (const char *)at - bpf_core_field_offset(struct perf_event, event_entry);
	bpf_probe_read_kernel(&tag, sizeof(tag),
			      event + bpf_core_field_offset(struct perf_event, attr) +
				      __builtin_offsetof(struct perf_event_attr, config1));
	if (tag == (walk->tag | TAG_OWN))
		walk->has_own = 1;
	else if (tag >> 32 == walk->tag >> 32 && !(tag & TAG_OWN) &&
		 TAG_GENERATION(tag) > walk->generation)
		walk->generation = TAG_GENERATION(tag);
	return 0;
}

static __always_inline void inspect_events(const struct task_struct *task, __u64 tag,
					   struct task_news *news)
{
	const struct perf_event_context *context = events_of(task);
	struct walk walk = { .tag = tag };

	if (!context)
		return;
	walk.head = walk.at = &context->event_list;
	if (HAS_LOOP_HELPER)
		bpf_loop(MAX_EVENTS_OF_TASK, visit_event, &walk, 0);
	else
		for (__u32 i = 0; i < MAX_EVENTS_WITHOUT_HELPER && !visit_event(i, &walk); i++)
			;
	news->generation = walk.generation;
	if (walk.has_own)
		news->flags |= TASK_HAS_OWN;
	if (BPF_CORE_READ(context, parent_ctx))
		news->flags |= TASK_SWAPPABLE;
}

/* COMMAND joins the target at its exec, and needs its probes before that. */
static __always_inline int is_wanted(const struct task_struct *task, __u32 pid,
				     const struct follower_state *state)
{
	volatile struct btl_control *control = btl_control_block();

	if (!control || BPF_CORE_READ(task, flags) & PF_KTHREAD)
		return 0;
	if (state->janitor && pid == state->janitor)
		return 0;
	if (state->only_pid)
		return pid == state->only_pid;
	return BPF_CORE_READ(task, tgid) == control->exec_pid || is_in_target(task);
}

/* Fills in the news, and returns whether the tool needs it. */
static __always_inline int examine(const struct task_struct *task, struct task_news *news)
{
	const struct follower_state *state = get_state();
	__u64 tag;

	if (!state)
		return 0;
	tag = state->tag;
	news->pid = id_of(task, PROCESS);
	if (is_wanted(task, news->pid, state))
		news->flags |= TASK_WANTED;
	news->tid = id_of(task, THREAD);
	news->time = bpf_ktime_get_ns();
	if (!tag)
		return news->flags & TASK_WANTED || news->kind == NEWS_MOVE;
	inspect_events(task, tag, news);
	if (!(news->flags & TASK_WANTED))
		return news->generation;
	return news->generation != TAG_GENERATION(tag) ||
	       (state->needs_own && !(news->flags & TASK_HAS_OWN));
}

static __always_inline void send(struct task_news *news)
{
	struct follower_state *state = get_state();

	if (state && bpf_ringbuf_output(&btl_news, news, sizeof(*news), 0))
		__sync_fetch_and_add(&state->dropped, 1);
}

SEC("raw_tp/sched_process_fork")
int btl_follow_fork(struct bpf_raw_tracepoint_args *ctx)
{
	const struct task_struct *parent = (const void *)ctx->args[0];
	const struct task_struct *child = (const void *)ctx->args[1];
	const struct follower_state *state = get_state();
	struct task_news news = { .kind = NEWS_FORK };

	/* Forks elsewhere on the machine stop here. */
	if (!state || !(is_in_target(parent) || is_in_target(child)) || !examine(child, &news))
		return 0;
	if (news.pid == news.tid && BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm))
		news.flags |= TASK_BORROWS_MM;
	news.parent_tid = id_of(parent, THREAD);
	if (state->tag || news.pid == news.tid)
		send(&news);
	return 0;
}

/* A program that changes its user loses its events, and a thread that calls exec gets a new id. */
SEC("raw_tp/sched_process_exec")
int btl_follow_exec(struct bpf_raw_tracepoint_args *ctx)
{
	const struct task_struct *task = (const void *)ctx->args[0];
	const int renamed = BPF_CORE_READ(task, pid) != (int)ctx->args[1];
	struct task_news news = { .kind = NEWS_EXEC };

	if (!is_in_target(task) || !(examine(task, &news) || renamed))
		return 0;
	if (renamed)
		news.flags &= ~TASK_HAS_OWN;
	send(&news);
	return 0;
}

/* A leader that has exited stays behind when its process is moved. */
static __always_inline const struct task_struct *live_thread(const struct task_struct *task)
{
	const struct signal_struct *signal = BPF_CORE_READ(task, signal);

	for (int i = 0; i < MAX_EXITING_THREADS && BPF_CORE_READ(task, flags) & PF_EXITING; i++) {
		const struct list_head *next = next_of(&task->thread_node);

		if (next == &signal->thread_head)
			break;
		task = (const void *)next - bpf_core_field_offset(struct task_struct, thread_node);
	}
	return task;
}

SEC("raw_tp/cgroup_attach_task")
int btl_follow_move(struct bpf_raw_tracepoint_args *ctx)
{
	const struct task_struct *task = live_thread((const void *)ctx->args[2]);
	struct task_news news = { .kind = NEWS_MOVE };

	if (examine(task, &news) || BPF_CORE_READ(task, flags) & PF_EXITING)
		send(&news);
	return 0;
}

/* For links by process: one needs attention when its leader exits, or any thread after that. */
SEC("raw_tp/sched_process_exit")
int btl_follow_exit(struct bpf_raw_tracepoint_args *ctx)
{
	const struct task_struct *task = (const void *)ctx->args[0];
	struct task_news news = { .kind = NEWS_EXIT };

	if (!is_in_target(task) || !(BPF_CORE_READ(task, group_leader, flags) & PF_EXITING) ||
	    !examine(task, &news))
		return 0;
	if (!BPF_CORE_READ(task, signal, live.counter))
		news.flags |= TASK_WAS_LAST;
	send(&news);
	return 0;
}

SEC("iter/task")
int btl_follow_list(struct bpf_iter__task *ctx)
{
	const struct task_struct *task = ctx->task;
	struct task_news news = { .kind = NEWS_LISTED };

	if (!task || BPF_CORE_READ(task, flags) & PF_EXITING || !examine(task, &news))
		return 0;
	if (BPF_CORE_READ(task, vfork_done))
		news.flags |= TASK_BORROWS_MM;
	bpf_seq_write(ctx->meta->seq, &news, sizeof(news));
	return 0;
}

BTL_DECLARED(FOLLOWER_MOVE_PROGRAM);
BTL_DECLARED(FOLLOWER_EXIT_PROGRAM);
BTL_DECLARED(FOLLOWER_LIST_PROGRAM);
BTL_DECLARED(FOLLOWER_NEWS_MAP);
BTL_DECLARED(FOLLOWER_STATE_MAP);
