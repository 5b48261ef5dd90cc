/*
 * Call stacks as keys: COUNT(paths, callstack_t) and count(paths, full_stack()). The calls use the
 * probe's `ctx`.
 *
 * A stack's id is a hash of its frames and of the files that they lie in. So an id never comes to
 * mean another stack, and the tool can empty the table after each interval. A stack-trace map
 * allows neither, and loses stacks to collisions long before it is full.
 */
#pragma once

#include "aggregate_abi.h"
#include "mapped_code.h"
#include "tasks.h"

#define callstack_t struct btl_stack

#define kernel_stack() btl_take_stack(ctx, 1, 0)
#define user_stack() btl_take_stack(ctx, 0, 1)
#define full_stack() btl_take_stack(ctx, 1, 1)

#define BTL_USER_STACK (1 << 8) /* BPF_F_USER_STACK */
#define BTL_SLOT_TRIES 6
#define BTL_HEAD_WORDS (sizeof(struct btl_stack_head) / 8)

struct btl_stack_work {
	__u64 in_use;
	__u64 id, is_lost;
	struct btl_part_key key;
	__u64 stack_pointer, frame_pointer;
	__u64 top[BTL_TOP_WORDS];
	struct btl_code_search search;
};

struct btl_stack_slot {
	union {
		struct btl_stack_work work;
		__u8 room[BTL_STACK_SCRATCH];
	};
	struct btl_stack_head head;
	__u64 frames[]; /* btl_stack_depth of them, and room to fill the last part */
};
_Static_assert(sizeof(struct btl_stack_work) <= BTL_STACK_SCRATCH, "");

/* The tool sets these and sizes the maps, if any aggregate has a stack in its key. */
const volatile __u32 btl_stack_depth = 0, btl_stack_slots = 1;
BTL_DECLARED(BTL_STACK_DEPTH_CONSTANT);
BTL_DECLARED(BTL_STACK_SLOTS_CONSTANT);

/* The first grows on demand. The second is preallocated, for when the kernel cannot allocate. */
struct {
	__uint(type, 1 /* BPF_MAP_TYPE_HASH */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct btl_part_key));
	__uint(value_size, BTL_PART_WORDS * sizeof(__u64));
} btl_stacks SEC(".maps"), btl_spare_stacks SEC(".maps");
BTL_DECLARED(BTL_STACK_TABLE_MAP);
BTL_DECLARED(BTL_SPARE_STACKS_MAP);

struct {
	__uint(type, 2 /* BPF_MAP_TYPE_ARRAY */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct btl_stack_slot));
} btl_stack_scratch SEC(".maps");
BTL_DECLARED(BTL_STACK_SCRATCH_MAP);

/* The few members needed here, so that this works without the kernel's types too. */
struct task_struct___btl_stack {
	struct task_struct___btl_stack *group_leader;
	struct mm_struct___btl_code *mm;
	__u64 start_time, self_exec_id;
} __attribute__((preserve_access_index));

/* Changes on exec, and when the pid is reused. */
static __always_inline __u64 btl_address_space_id(void)
{
	const struct task_struct___btl_stack *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(task, group_leader, start_time) + BPF_CORE_READ(task, self_exec_id);
}

/* The CPU's own slot, else any: each thread that is preempted in a uprobe's program holds one. */
static __always_inline struct btl_stack_slot *btl_take_stack_slot(void)
{
	__u32 index = bpf_get_smp_processor_id();

#pragma clang loop unroll(disable)
	for (int i = 0; i < BTL_SLOT_TRIES; i++) {
		struct btl_stack_slot *slot = bpf_map_lookup_elem(&btl_stack_scratch, &index);

		if (slot && !__sync_lock_test_and_set(&slot->work.in_use, 1))
			return slot;
		index = bpf_get_prandom_u32() % btl_stack_slots;
	}
	return 0;
}

/* Whether index < limit, in a form that clang cannot hide from the verifier. */
#define btl_is_below(index, limit)                  \
	({                                          \
		asm volatile("" : "+r"(index));     \
		const int btl_is = index < (limit); \
		asm volatile("" : "+r"(index));     \
		btl_is;                             \
	})

/* The next five functions are callbacks of bpf_loop(). They return 1 to end the loop. */
static __attribute__((unused)) long btl_hash_kernel_frame(__u64 index, struct btl_stack_slot **slot)
{
	if (!btl_is_below(index, btl_stack_depth))
		return 1;
	btl_mix(&(*slot)->work.search.hash, (*slot)->frames[index]);
	return 0;
}

/* What follows a frame that is not code is garbage, and would make each hit a new stack. */
static __attribute__((unused)) long btl_hash_user_frame(__u64 index, struct btl_stack_slot **slot)
{
	__u64 address;

	if (!btl_is_below(index, btl_stack_depth))
		return 1;
	address = (*slot)->frames[index];
	if (!btl_find_code(&(*slot)->work.search, address)) {
		(*slot)->head.depth = index;
		(*slot)->head.is_cut = 1;
		return 1;
	}
	btl_mix(&(*slot)->work.search.hash, address);
	return 0;
}

static __attribute__((unused)) long btl_hash_top(__u64 index, struct btl_stack_slot **slot)
{
	struct btl_stack_work *work = &(*slot)->work;
	__u64 word = work->top[index % BTL_TOP_WORDS], count;

#ifdef __TARGET_ARCH_arm64
	index = BTL_TOP_LINK;
#else
	if (work->stack_pointer + index * 8 == work->frame_pointer)
		return 1;
#endif
	/* Small numbers and pointers into the stack are the commonest words that are not code. */
	if (word < 1 << 16 || word >> BTL_TOP_SHIFT || word - work->stack_pointer < 1 << 12 ||
	    !btl_find_code(&work->search, word))
		return 0;
	count = (*slot)->head.top_count;
	if (!btl_is_below(count, BTL_TOPS))
		return 1;
	word |= index << BTL_TOP_SHIFT;
	(*slot)->head.tops[count] = word;
	(*slot)->head.top_count++;
	btl_mix(&work->search.hash, word);
	return 0;
}

/*
 * At some uprobes, some kernels put the top of the stack into the chain. In a recursion only a walk
 * of the frames tells whether the entry is that or an outer call.
 */
static __attribute__((unused)) long btl_check_caller(__u64 index, struct btl_stack_slot **slot)
{
	struct btl_stack_work *work = &(*slot)->work;
	__u64 *record = work->search.node, next = index + 1;

	if (!btl_is_below(next, btl_stack_depth) || next >= (*slot)->head.depth)
		return 1;
	if (bpf_probe_read_user(record, 2 * 8, (void *)work->frame_pointer) ||
	    record[1] != (*slot)->frames[next]) {
		(*slot)->head.tops[0] |= (__u64)BTL_TOP_CHAINED << BTL_TOP_SHIFT;
		return 1;
	}
	work->frame_pointer = record[0];
	if (record[1] != work->top[0])
		return 1;
	return 0;
}

/* From the last part to the first, so that a stack whose first part is there is whole. */
static __attribute__((unused)) long btl_store_part(__u64 index, struct btl_stack_slot **slot)
{
	struct btl_stack_work *work = &(*slot)->work;
	const __u64 part = (BTL_HEAD_WORDS + (*slot)->head.depth - 1) / BTL_PART_WORDS - index;
	__u64 first = part * BTL_PART_WORDS;
	const __u64 *words;
	int error;

	if (!btl_is_below(first, BTL_HEAD_WORDS + btl_stack_depth))
		return 1;
	words = (const __u64 *)&(*slot)->head + first;
	work->key.id = work->id + part;
	error = bpf_map_update_elem(&btl_stacks, &work->key, words, 1 /* BPF_NOEXIST */);
	if (error && error != -17 /* EEXIST */ && error != -7 /* E2BIG */)
		error = bpf_map_update_elem(&btl_spare_stacks, &work->key, words, 1);
	if (error && error != -17)
		work->is_lost = 1;
	if (work->is_lost || !part)
		return 1;
	return 0;
}

/* Copies the words that may hold return addresses which the chain lacks. Returns how many. */
static __always_inline __u32 btl_copy_top(struct btl_stack_work *work)
{
	const __u64 *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
#ifdef __TARGET_ARCH_arm64
	bpf_probe_read_kernel(work->top, 8, registers + 30);
	work->top[0] &= (1ULL << 48) - 1; /* without its signature */
	work->stack_pointer = 0;
	return 1;
#else
	__u64 *copy = work->search.node;

	bpf_probe_read_kernel(copy, 21 * 8, registers);
	work->frame_pointer = copy[4];
	work->stack_pointer = copy[19];
	/* Look further in a system call, since the C library's wrappers have no frame pointer. */
	if ((__s64)copy[15] >= 0 &&
	    !bpf_probe_read_user(work->top, sizeof(work->top), (void *)work->stack_pointer))
		return BTL_TOP_WORDS;
	return bpf_probe_read_user(work->top, 2 * 8, (void *)work->stack_pointer) ? 0 : 2;
#endif
}

/* `size` is what bpf_get_stack() returned for the frames in the slot. */
static __always_inline __u64 btl_store_stack(struct btl_stack_slot *slot, long size, int user)
{
	struct btl_stack_work *work = &slot->work;
	struct btl_stack_slot *context = slot;

	if (size <= 0)
		return !size || size == -14 /* EFAULT: no such frames */ ? BTL_NO_STACK :
									   BTL_LOST_STACK;
	slot->head.depth = (__u64)size / 8;
	slot->head.is_cut = user && slot->head.depth == btl_stack_depth;
	slot->head.top_count = 0;
	if (user) {
		bpf_loop(slot->head.depth, btl_hash_user_frame, &context, 0);
		bpf_loop(btl_copy_top(work), btl_hash_top, &context, 0);
#ifndef __TARGET_ARCH_arm64
		if (slot->head.top_count && slot->head.tops[0] == slot->frames[1]) {
			bpf_loop(slot->head.depth, btl_check_caller, &context, 0);
			btl_mix(&work->search.hash, slot->head.tops[0]);
		}
#endif
	} else {
		bpf_loop(slot->head.depth, btl_hash_kernel_frame, &context, 0);
	}
	btl_mix(&work->search.hash, slot->head.is_cut);
	work->key.id = work->id = work->search.hash | 1ULL << 63;
	if (bpf_map_lookup_elem(&btl_stacks, &work->key))
		return work->id;
	slot->head.time = bpf_ktime_get_ns();
	work->is_lost = 0;
	bpf_loop(slot->head.depth + 1, btl_store_part, &context, 0);
	return work->is_lost ? BTL_LOST_STACK : work->id;
}

static __always_inline callstack_t btl_take_stack(void *ctx, int kernel, int user)
{
	const struct task_struct___btl_stack *task = (void *)bpf_get_current_task();
	volatile struct btl_control *control = btl_control_block();
	const __u32 room = btl_stack_depth * 8;
	struct btl_stack_slot *slot;
	callstack_t stack = {};

	if (!control || !btl_wanted())
		return stack;
	slot = room ? btl_take_stack_slot() : 0;
	if (!slot)
		return (callstack_t){ kernel ? BTL_LOST_STACK : 0, user ? BTL_LOST_STACK : 0 };
	slot->work.key.generation = control->generation;
	if (kernel) {
		slot->work.search.hash = 1;
		stack.kernel = btl_store_stack(slot, bpf_get_stack(ctx, slot->frames, room, 0), 0);
	}
	if (user) {
		const __u64 space = btl_address_space_id();

		slot->work.search.hash = bpf_get_current_pid_tgid() >> 32 << 32;
		btl_mix(&slot->work.search.hash, 1);
		btl_mix(&slot->work.search.hash, space);
		btl_start_search(&slot->work.search, BPF_CORE_READ(task, mm));
		stack.user = btl_store_stack(
			slot, bpf_get_stack(ctx, slot->frames, room, BTL_USER_STACK), 1);
		if (stack.user > BTL_LOST_STACK) {
			stack.pid = pid();
			stack.btl_address_space = space;
		}
	}
	__sync_lock_test_and_set(&slot->work.in_use, 0);
	return stack;
}
