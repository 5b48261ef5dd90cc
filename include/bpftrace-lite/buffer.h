/* Where a payload is built: on the stack if it is small, else in a slot of a per-CPU map. */
#pragma once

#include "output_call.h"
#include "stamp_abi.h"

#define BTL_SCRATCH_SLOTS 8
#define BTL_ENOBUFS 105

/* The tool sizes both maps. */
struct {
	__uint(type, 4 /* BPF_MAP_TYPE_PERF_EVENT_ARRAY */);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} btl_output SEC(".maps");
BTL_DECLARED(BTL_OUTPUT_MAP);

/* A slot starts with a tag of 8 bytes, which is 0 while it is free. */
struct {
	__uint(type, 6 /* BPF_MAP_TYPE_PERCPU_ARRAY */);
	__uint(max_entries, BTL_SCRATCH_SLOTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} btl_scratch SEC(".maps");
BTL_DECLARED(BTL_SCRATCH_MAP);

/*
 * Each slot has its own tag. A per-CPU depth counter would not do: a uprobe's program can be
 * preempted and resume in any order, so slots are not freed last in, first out.
 */
static __always_inline btl_word *btl_take_slot(__u32 slots, __u64 tag)
{
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < slots; i++) {
		__u32 key = i;
		btl_word *slot = bpf_map_lookup_elem(&btl_scratch, &key);

		if (slot && !__sync_val_compare_and_swap(slot, 0, tag))
			return slot;
	}
	btl_count_failure(BTL_ENOBUFS);
	return 0;
}

static __always_inline void btl_release_slot(btl_word **slot)
{
	if (*slot)
		*(volatile btl_word *)*slot = 0;
}

/* With a stamp, there is room for a struct btl_stamped before the buffer. */
static __always_inline void btl_send_buffer(void *ctx, __u32 first, __u64 stamp, btl_word *buffer,
					    __u64 size)
{
	if (stamp) {
		*--buffer = bpf_ktime_get_ns();
		*--buffer = stamp << BTL_STAMP_SHIFT | bpf_get_current_pid_tgid();
		size += sizeof(struct btl_stamped);
	}
	btl_send(ctx, &btl_output, first, buffer, size);
}

/* For an output call whose BTL_CALL has the member `stamp`. */
#define btl_send_call(type) \
	btl_send_buffer((void *)ctx, BTL_CALL.first, BTL_CALL.stamp, btl_buffer, sizeof(type))

#define btl_words(type) ((sizeof(type) + 7) / 8)
#define btl_stamp_words(type) \
	(sizeof(type) <= BTL_MAX_STAMPED_PAYLOAD ? btl_words(struct btl_stamped) : 0)
#define btl_fits_stack(type) (sizeof(type) <= BTL_STACK_PAYLOAD)

/*
 * Runs the next statement with btl_buffer pointing at room for a `type`. Skips it if the task is
 * outside the target or no slot is free. The slot is released even on break, goto or return.
 */
#define btl_with_buffer(type)                                                                      \
	for (btl_word btl_stack[btl_fits_stack(type) ?                                             \
					btl_stamp_words(type) + (btl_words(type) ?: 1) :           \
					1],                                                        \
	     *btl_slot __attribute__((cleanup(btl_release_slot))) = 0,                             \
		       *btl_buffer = !btl_wanted()	  ? 0 :                                    \
				     btl_fits_stack(type) ? btl_stack + btl_stamp_words(type) :    \
				     (btl_slot = btl_take_slot(BTL_SCRATCH_SLOTS, 1)) ?            \
							    btl_slot + 1 + btl_stamp_words(type) : \
							    0;                                     \
	     btl_buffer; btl_buffer = 0)

/* It is cleared by one call: the verifier would take milliseconds over a store for each word. */
#define btl_is_large(type) (sizeof(type) > 1024)

/* A read that fails clears its buffer. This address is refused without a page fault. */
static __always_inline void btl_clear(btl_word *buffer, __u32 words)
{
	bpf_probe_read_user(buffer, words * sizeof(*buffer), (const void *)-1L);
}

/*
 * Sets each word btl_i of the buffer to `value`. The stores are volatile so that clang does not
 * turn them into memset(), which BPF lacks. They come in runs short enough for clang to unroll.
 */
/* clang-format off */
#define btl_fill_run(type, run, value)                                                        \
	if (btl_words(type) > 512 * run) {                                                    \
		enum { btl_end = btl_lesser(btl_words(type), 512 * (run + 1)) };              \
		_Pragma("clang loop unroll(full)")                                            \
		for (long btl_i = 512 * run; btl_i < btl_end; btl_i++)                        \
			if (!btl_is_large(type) || !__builtin_constant_p(value) || (value))   \
				((volatile btl_word *)btl_buffer)[btl_i] = (value);           \
	}
/* clang-format on */

#define btl_fill(type, value)                                                        \
	({                                                                           \
		_Static_assert(sizeof(type) <= BTL_MAX_PAYLOAD,                      \
			       "an event or a printf can send 32760 bytes at most"); \
		if (btl_is_large(type))                                              \
			btl_clear(btl_buffer, btl_words(type));                      \
		btl_fill_run(type, 0, value);                                        \
		btl_fill_run(type, 1, value);                                        \
		btl_fill_run(type, 2, value);                                        \
		btl_fill_run(type, 3, value);                                        \
		btl_fill_run(type, 4, value);                                        \
		btl_fill_run(type, 5, value);                                        \
		btl_fill_run(type, 6, value);                                        \
		btl_fill_run(type, 7, value);                                        \
	})
