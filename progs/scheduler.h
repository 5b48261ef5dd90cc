/*
 * For --off-cpu: who wakes the target's threads, and who keeps them from a CPU. These run on other
 * tasks, where an event that follows the target would see nothing. Part of target.bpf.c.
 */
#pragma once

#include "scheduler_abi.h"

#define LONG_TURN_NS 20000
#define LONG_DELAY_NS 100000
#define LONG_WAIT_NS 1000000

/* A CPU copies the stack of a waker outside the target this often at most, in the long run. */
#define COPY_PERIOD_NS 2000000

/* One call can wake a thousand threads, whose copies would overflow the ring. */
#define COPIES_AT_ONCE 64

#define ENOENT 2
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000

#if defined(__TARGET_ARCH_arm64)
#define SYSCALL_REGISTER syscallno
#define SYSCALL_FUTEX 98
#else
#define SYSCALL_REGISTER orig_ax
#define SYSCALL_FUTEX 202
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct cfs_rq___scheduler {
	__u64 throttled_clock_pelt_time;
};

struct sched_entity___scheduler {
	struct cfs_rq___scheduler *cfs_rq;
};

struct task_struct___scheduler {
	int pid;
	unsigned int flags;
	unsigned int in_iowait : 1;
	void *stack;
	struct task_struct___scheduler *group_leader;
	__u64 start_time, self_exec_id;
	int softirq_disable_cnt; /* PREEMPT_RT */
	struct sched_entity___scheduler se;
};

struct pt_regs___scheduler {
	long orig_ax;
	int syscallno;
};
#pragma clang attribute pop

/* A thread as it last joined a run queue, or left a CPU. */
struct queued {
	__u64 task, time;
	const struct cfs_rq___scheduler *queue;
	__u64 throttled_ns;
};

struct cpu_turns {
	__u64 last_switch, count;
	__u64 next_copy;
	struct scheduler_run_delay delay;
};

const volatile __u32 cpu_slots SEC(SCHEDULER_CPU_SLOTS_SECTION) = 0;

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} SCHEDULER_OUTPUT_MAP SEC(".maps");

/* By thread id, modulo its size. A collision leaves one delay unexplained. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct queued);
} SCHEDULER_QUEUED_MAP SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_turns);
} btl_cpu_turns SEC(".maps");

static __always_inline void describe_current(struct scheduler_task *task)
{
	*task = (struct scheduler_task){ pid(), tid() };
	if ((__u32)bpf_get_current_pid_tgid())
		bpf_get_current_comm(task->comm, sizeof(task->comm));
}

static __always_inline long send(void *ctx, enum scheduler_row row, void *data, __u64 size)
{
	return bpf_perf_event_output(ctx, &SCHEDULER_OUTPUT_MAP,
				     row * cpu_slots + bpf_get_smp_processor_id(), data, size);
}

static __always_inline struct queued *slot_of(const struct task_struct___scheduler *task)
{
	const __u32 slot = (__u32)BPF_CORE_READ(task, pid) % SCHEDULER_QUEUED_SLOTS;

	return bpf_map_lookup_elem(&SCHEDULER_QUEUED_MAP, &slot);
}

/* Longer waits come first: one gets a copy if it has lasted longer than the CPU is in arrears. */
static __always_inline int may_copy_stack(__u64 wait, __u64 now)
{
	struct cpu_turns *cpu = bpf_map_lookup_elem(&btl_cpu_turns, &(__u32){ 0 });

	if (wait > COPIES_AT_ONCE * COPY_PERIOD_NS)
		wait = COPIES_AT_ONCE * COPY_PERIOD_NS;
	if (!cpu || wait < LONG_WAIT_NS || now + wait < cpu->next_copy)
		return 0;
	cpu->next_copy = (cpu->next_copy > now ? cpu->next_copy : now) + COPY_PERIOD_NS;
	return 1;
}

/*
 * The kernel's stack tells who or what is waking a thread, and takes microseconds to unwind. But
 * interrupts and softirqs that come during a system call have stacks of their own, so on the task's
 * stack the waker is the task. It may only be passing on a packet that came while it held a socket,
 * which is worth knowing after a long wait.
 */
static __always_inline enum scheduler_row choose_row(void *ctx, __u64 asleep_since,
						     const struct scheduler_waking *waking)
{
	struct task_struct *current = bpf_get_current_task_btf();
	const struct task_struct___scheduler *task = (const void *)current;
	const struct pt_regs___scheduler *regs = (const void *)bpf_task_pt_regs(current);
	const __u64 now = bpf_ktime_get_ns(), wait = now - asleep_since;
	const int syscall = regs->SYSCALL_REGISTER;

	if (task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER) || syscall < 0)
		return SCHEDULER_KERNEL_STACK;
	/* A wait for I/O is never put down to a task. */
	if (!waking->current_in_target)
		return !waking->in_iowait && may_copy_stack(wait, now) ? SCHEDULER_BOTH_STACKS :
									 SCHEDULER_KERNEL_STACK;
	if (bpf_core_field_exists(task->softirq_disable_cnt) || ctx < task->stack ||
	    ctx > (void *)regs)
		return SCHEDULER_KERNEL_STACK;
	return syscall == SYSCALL_FUTEX || wait < LONG_WAIT_NS ? SCHEDULER_BARE :
								 SCHEDULER_KERNEL_STACK;
}

/* As btl_address_space_id(), whose header would bring its maps along. */
static __always_inline __u32 current_address_space(void)
{
	const struct task_struct___scheduler *task = (const void *)bpf_get_current_task_btf();

	return task->group_leader->start_time + task->self_exec_id;
}

/* Only sched_waking is sure to run on the waker. */
SEC("raw_tp/sched_waking")
int SCHEDULER_WAKING_PROGRAM(struct bpf_raw_tracepoint_args *ctx)
{
	const struct task_struct___scheduler *task = (const void *)ctx->args[0];
	struct scheduler_waking waking = { SCHEDULER_WAKING };
	const struct queued *queued;
	enum scheduler_row row;

	if (!in_target(task))
		return 0;
	waking.tid = task_tid(task);
	queued = slot_of(task);
	if (!waking.tid || !queued)
		return 0;
	describe_current(&waking.current);
	waking.current_in_target = in_target((const void *)bpf_get_current_task());
	waking.in_iowait = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
	row = choose_row(ctx, queued->task == (__u64)task ? queued->time : 0, &waking);
	if (row == SCHEDULER_BOTH_STACKS)
		waking.address_space = current_address_space();
	if (send(ctx, row, &waking, sizeof(waking)) == -ENOENT)
		send(ctx, SCHEDULER_KERNEL_STACK, &waking, sizeof(waking));
	return 0;
}

/* All the time that the queue, or one above it, has been throttled for. */
static __always_inline __u64 throttled_ns(const struct cfs_rq___scheduler *queue)
{
	if (!bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return 0;
	return BPF_CORE_READ(queue, throttled_clock_pelt_time);
}

static __always_inline void note_queued(const struct task_struct___scheduler *task)
{
	struct queued *queued = in_target(task) ? slot_of(task) : 0;

	if (!queued)
		return;
	queued->task = (__u64)task;
	queued->time = bpf_ktime_get_ns();
	if (bpf_core_field_exists(task->se.cfs_rq))
		queued->queue = BPF_CORE_READ(task, se.cfs_rq);
	queued->throttled_ns = throttled_ns(queued->queue);
}

/* By now it has its queue. */
SEC("raw_tp/sched_wakeup")
int SCHEDULER_WAKEUP_PROGRAM(struct bpf_raw_tracepoint_args *ctx)
{
	note_queued((const void *)ctx->args[0]);
	return 0;
}

SEC("raw_tp/sched_wakeup_new")
int SCHEDULER_BIRTH_PROGRAM(struct bpf_raw_tracepoint_args *ctx)
{
	note_queued((const void *)ctx->args[0]);
	return 0;
}

static __always_inline void end_turn(struct cpu_turns *cpu, __u64 now)
{
	struct scheduler_turn *turn = &cpu->delay.turns[cpu->count % SCHEDULER_TURNS];

	if (now - cpu->last_switch >= LONG_TURN_NS) {
		turn->from = cpu->last_switch;
		turn->until = now;
		describe_current(&turn->task);
		cpu->count++;
	}
	cpu->last_switch = now;
}

SEC("raw_tp/sched_switch")
int SCHEDULER_SWITCH_PROGRAM(struct bpf_raw_tracepoint_args *ctx)
{
	const struct task_struct___scheduler *next = (const void *)ctx->args[2];
	struct cpu_turns *cpu = bpf_map_lookup_elem(&btl_cpu_turns, &(__u32){ 0 });
	const struct queued *queued = slot_of(next);
	const __u64 now = bpf_ktime_get_ns();

	if (!cpu || !queued)
		return 0;
	end_turn(cpu, now);
	if (queued->task == (__u64)next && (__s64)(now - queued->time) >= LONG_DELAY_NS &&
	    in_target(next)) {
		cpu->delay.news = SCHEDULER_RUN_DELAY;
		cpu->delay.tid = task_tid(next);
		cpu->delay.queued_at = queued->time;
		cpu->delay.throttled_ns = throttled_ns(queued->queue) - queued->throttled_ns;
		send(ctx, SCHEDULER_BARE, &cpu->delay, sizeof(cpu->delay));
	}
	note_queued((const void *)ctx->args[1]);
	return 0;
}
