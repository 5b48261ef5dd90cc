/* What the programs of scheduler.h and latency_sampling.h send to the tool. */
#pragma once

#define SCHEDULER_WAKING_PROGRAM btl_waking
#define SCHEDULER_WAKEUP_PROGRAM btl_wakeup
#define SCHEDULER_BIRTH_PROGRAM btl_wakeup_new
#define SCHEDULER_SWITCH_PROGRAM btl_switch
#define SCHEDULER_OUTPUT_MAP btl_scheduler
#define SCHEDULER_QUEUED_MAP btl_queued

#define SCHEDULER_CPU_SLOTS_SECTION ".rodata.cpu_slots"

#define SCHEDULER_QUEUED_SLOTS 16384
#define SCHEDULER_TURNS 16

/* The rows of the output map, by what the kernel adds to their samples. */
enum scheduler_row {
	SCHEDULER_BARE,
	SCHEDULER_KERNEL_STACK,
	SCHEDULER_BOTH_STACKS, /* has no events unless the tool unwinds stacks */
	SCHEDULER_ROWS
};

enum scheduler_news {
	SCHEDULER_WAKING,
	SCHEDULER_RUN_DELAY,
	SCHEDULER_SAMPLED_SPAN,
};

/* The ids are those of the tool's pid namespace, or 0. An idle CPU has no name. */
struct scheduler_task {
	__u32 pid, tid;
	char comm[16];
};

struct scheduler_waking {
	__u32 news, tid;
	struct scheduler_task current;
	__u16 current_in_target, in_iowait;
	__u32 address_space; /* the current task's, in the row with its user stack */
};

/* A task's time on a CPU. */
struct scheduler_turn {
	__u64 from, until;
	struct scheduler_task task;
};

/* Sent as a thread gets a CPU that it has waited long for. */
struct scheduler_run_delay {
	__u32 news, tid;
	__u64 queued_at, throttled_ns;
	struct scheduler_turn turns[SCHEDULER_TURNS]; /* the CPU's last long ones, in any order */
};

/* It has just ended. Sent to the first row. */
struct scheduler_sampled_span {
	__u32 news, tid;
	__u64 duration;
};
