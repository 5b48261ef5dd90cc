/* Wraps libbpf's header, and adds the macros that releases before 1.2 lack. */
#pragma once

#include <bpf/bpf_helpers.h>

#include_next <bpf/bpf_tracing.h>

/*
 * PT_REGS_PARM1() and its kin reach the registers through this. The idle move tells the tool that
 * the script means an argument, which in a user function may be elsewhere, and not the register.
 */
#if defined(bpf_target_x86) || defined(bpf_target_arm64)
#undef __PT_REGS_CAST
#ifdef bpf_target_x86
#define __PT_REGS_CAST(x) btl_mark(x)
#else
#define __PT_REGS_CAST(x) btl_mark((const struct user_pt_regs *)(x))
#endif
#define btl_mark(pointer)                           \
	({                                          \
		__auto_type btl_marked = (pointer); \
                                                    \
		asm("%0 = %0" : "+r"(btl_marked));  \
		btl_marked;                         \
	})
#endif

#ifndef BPF_UPROBE
#define BPF_UPROBE BPF_KPROBE
#define BPF_URETPROBE BPF_KRETPROBE
#endif

#if !defined(PT_REGS_PARM6) && (defined(bpf_target_x86) || defined(bpf_target_arm64))

#ifdef bpf_target_x86
#define BTL_ARGUMENT6 r9
#else
#define BTL_ARGUMENT6 regs[5]
#define PT_REGS_PARM7(x) (__PT_REGS_CAST(x)->regs[6])
#define PT_REGS_PARM8(x) (__PT_REGS_CAST(x)->regs[7])
#define PT_REGS_PARM7_CORE(x) BPF_CORE_READ(__PT_REGS_CAST(x), regs[6])
#define PT_REGS_PARM8_CORE(x) BPF_CORE_READ(__PT_REGS_CAST(x), regs[7])
#endif

#define PT_REGS_PARM6(x) (__PT_REGS_CAST(x)->BTL_ARGUMENT6)
#define PT_REGS_PARM6_CORE(x) BPF_CORE_READ(__PT_REGS_CAST(x), BTL_ARGUMENT6)
#define PT_REGS_PARM6_SYSCALL PT_REGS_PARM6
#define PT_REGS_PARM6_CORE_SYSCALL PT_REGS_PARM6_CORE

/* BPF_KPROBE() and BPF_KSYSCALL() look these up by the number of their arguments. */
#define ___bpf_kprobe_args6(x, rest...) ___bpf_kprobe_args5(rest), (void *)PT_REGS_PARM6(ctx)
#define ___bpf_kprobe_args7(x, rest...) ___bpf_kprobe_args6(rest), (void *)PT_REGS_PARM7(ctx)
#define ___bpf_kprobe_args8(x, rest...) ___bpf_kprobe_args7(rest), (void *)PT_REGS_PARM8(ctx)
#define ___bpf_syscall_args6(x, rest...) ___bpf_syscall_args5(rest), (void *)PT_REGS_PARM6(regs)
#define ___bpf_syswrap_args6(x, rest...) \
	___bpf_syswrap_args5(rest), (void *)PT_REGS_PARM6_CORE(regs)

#endif
