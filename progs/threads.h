/* What threads.bpf.c and the tool share. */
#pragma once

#include <linux/types.h>

#define LISTED_FRAMES_MAX 127

/* The words of struct pt_regs that hold user registers. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define LISTED_REGISTERS 34
#else
#define LISTED_REGISTERS 21
#endif

enum listed_state {
	LISTED_RUNNING,
	LISTED_RUNNABLE,
	LISTED_ASLEEP,
	LISTED_EXITING,
};

struct listed_thread {
	__u64 start_time;
	__u32 global_pid, global_tid; /* in the initial pid namespace */
	__u32 pid, tid;		      /* in the tool's */
	__u32 cpu;
	__u8 state;
	__u8 in_target;
	__u8 has_user_code;
	__u8 depth; /* 0 unless it is in the target, and runnable or asleep */
	__u64 registers[LISTED_REGISTERS];
	__u64 kernel_stack[LISTED_FRAMES_MAX];
};
