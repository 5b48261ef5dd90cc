/* Reads what the workload `feed` sends, in a program on raw_tp/sys_enter. */
#pragma once

#ifdef __TARGET_ARCH_arm64
#define LSEEK 62
#else
#define LSEEK 8
#endif

#define FIRST_CHANNEL 1000000

struct fed {
	__u64 channel, value, key;
};

/* Any other system call is on a channel that no script knows. */
static __always_inline struct fed fed_by(const __u64 *ctx)
{
	struct pt_regs *regs = (void *)ctx[0];

	if (ctx[1] != LSEEK)
		return (struct fed){ .channel = -1 };
	return (struct fed){ PT_REGS_PARM1_CORE_SYSCALL(regs) - FIRST_CHANNEL,
			     PT_REGS_PARM2_CORE_SYSCALL(regs), PT_REGS_PARM3_CORE_SYSCALL(regs) };
}
