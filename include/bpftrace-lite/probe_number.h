/* probe(): a number for the probe that has fired, which the tool shows by name. */
#pragma once

#include "arguments.h"
#include "displays.h"
#include "probe_number_abi.h"
#include "tasks.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct trace_uprobe___btl_probe {
	unsigned long offset;
};

struct uprobe_dispatch_data___btl_probe {
	struct trace_uprobe___btl_probe *tu;
};

struct uprobe_task___btl_probe {
	unsigned long vaddr;
};

struct bpf_uprobe___btl_probe {
	long long offset;
};

struct bpf_uprobe_multi_run_ctx___btl_probe {
	struct bpf_uprobe___btl_probe *uprobe;
};

struct task_struct___btl_probe {
	struct uprobe_task___btl_probe *utask;
	void *bpf_ctx;
};
#pragma clang attribute pop

/* While a uprobe outside a multi-link runs, utask->vaddr leads to it. */
static __always_inline __u64 btl_uprobe_offset(void)
{
	const struct task_struct___btl_probe *task = (const void *)bpf_get_current_task();
	const struct uprobe_dispatch_data___btl_probe *hit =
		(const void *)BPF_CORE_READ(task, utask, vaddr);

	return BPF_CORE_READ(hit, tu, offset);
}

static __always_inline __u64 btl_linked_uprobe_offset(void)
{
	const struct task_struct___btl_probe *task = (const void *)bpf_get_current_task();
	const struct bpf_uprobe_multi_run_ctx___btl_probe *run = BPF_CORE_READ(task, bpf_ctx);

	return BPF_CORE_READ(run, uprobe, offset);
}

static __always_inline __u32 btl_number_in(void *table, __u64 key)
{
	const __u32 *number = bpf_map_lookup_elem(table, &key);

	return number ? *number : 0;
}

static __always_inline __u32 btl_uprobe_number(void *table, enum btl_probe_way way)
{
	return btl_number_in(table, way == BTL_PROBE_BY_UPROBE ? btl_uprobe_offset() :
								 btl_linked_uprobe_offset());
}

#define btl_marked(type, mark)                                                     \
	({                                                                         \
		type btl_constant;                                                 \
                                                                                   \
		asm("%0 = %1 ll" : "=r"(btl_constant) : "i"((__u64)(mark) << 32)); \
		btl_constant;                                                      \
	})

/* The record of a call without parameters ends after these four bytes. */
static __always_inline __u64 btl_syscall_number(const void *ctx)
{
	__u64 number;

	asm volatile("%0 = *(u32 *)(%1 + 8)" : "=r"(number) : "r"(ctx));
	return number;
}

/* The verifier knows the way, and drops the other branches. */
static __always_inline probe_t btl_probe_number(void *ctx)
{
	const __u32 settings = btl_marked(__u64, BTL_PROBE_MARK);
	const enum btl_probe_way way = settings >> BTL_PROBE_WAY_SHIFT;
	void *table = btl_marked(void *, BTL_PROBE_TABLE_MARK);
	__u32 number = 0;

	if (way == BTL_PROBE_FIXED)
		return settings & BTL_PROBE_NUMBER_MASK;
	if (way == BTL_PROBE_BY_COOKIE)
		return bpf_get_attach_cookie(ctx);
	if (way == BTL_PROBE_BY_SYSCALL)
		return bpf_get_attach_cookie(ctx) ?: btl_number_in(table, btl_syscall_number(ctx));
	if (way == BTL_PROBE_BY_FUNCTION)
		return btl_number_in(table, bpf_get_func_ip(ctx));
	if (settings & BTL_PROBE_AT_RETURN)
		number = btl_number_in(table, BTL_PROBE_RETURNING(bpf_get_current_pid_tgid()));
	return number ?: btl_uprobe_number(table, way);
}

/* With arguments the name is left alone, so a program may still be called probe. */
#define probe(...) btl_first(__VA_OPT__(probe(__VA_ARGS__), ) btl_probe_number((void *)ctx), )
