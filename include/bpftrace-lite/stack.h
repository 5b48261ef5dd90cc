/*
 * Call stacks as keys: COUNT(paths, callstack_t) and count(paths, full_stack()). The calls use the
 * probe's `ctx`.
 */
#pragma once

#include "aggregate_abi.h"
#include "tasks.h"

#define callstack_t struct btl_stack

#define kernel_stack() btl_take_stack(ctx, 1, 0)
#define user_stack() btl_take_stack(ctx, 0, 1)
#define full_stack() btl_take_stack(ctx, 1, 1)

/*
 * A stack-trace map has one slot for each hash value, so stacks collide long before it is full. A
 * stack that collides is tried in two more maps. The tool sizes them.
 */
struct {
	__uint(type, 7 /* BPF_MAP_TYPE_STACK_TRACE */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} btl_stacks_0 SEC(".maps"), btl_stacks_1 SEC(".maps"), btl_stacks_2 SEC(".maps");
BTL_DECLARED(BTL_STACKS_MAP(0));

/* The few members needed here, so that this works without the kernel's types too. */
struct task_struct___btl_stack {
	struct task_struct___btl_stack *group_leader;
	__u64 start_time, self_exec_id;
} __attribute__((preserve_access_index));

static __always_inline __u32 btl_store_stack(void *ctx, __u64 flags)
{
	int index = bpf_get_stackid(ctx, &btl_stacks_0, flags);

	if (index >= 0)
		return BTL_STACK_ID(0, index);
	if (index == -14 /* EFAULT: there are no such frames */)
		return BTL_NO_STACK;
	index = bpf_get_stackid(ctx, &btl_stacks_1, flags);
	if (index >= 0)
		return BTL_STACK_ID(1, index);
	index = bpf_get_stackid(ctx, &btl_stacks_2, flags);
	return index >= 0 ? BTL_STACK_ID(2, index) : BTL_LOST_STACK;
}

static __always_inline callstack_t btl_take_stack(void *ctx, int kernel, int user)
{
	callstack_t stack = {};

	if (!btl_wanted())
		return stack;
	if (kernel)
		stack.kernel = btl_store_stack(ctx, 0);
	if (user)
		stack.user = btl_store_stack(ctx, 1 << 8 /* BPF_F_USER_STACK */);
	if (stack.user > BTL_LOST_STACK) {
		const struct task_struct___btl_stack *task = (void *)bpf_get_current_task();

		stack.pid = pid();
		stack.btl_address_space = BPF_CORE_READ(task, group_leader, start_time) +
					  BPF_CORE_READ(task, self_exec_id);
	}
	return stack;
}
