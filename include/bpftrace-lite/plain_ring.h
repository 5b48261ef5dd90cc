/*
 * The helpers of the BPF ring buffer, on the perf ring. A reservation is a slot of btl_scratch, and
 * submitting it sends a copy. The tool's side is tool/script/plain/rings.c.
 *
 * Only the call that reserves knows the buffer and the size, and only the one that submits knows
 * the type. Each has a part of the index to send to, and the slot's tag carries the first part.
 */
#pragma once

#include "plain.h"
#include "plain_context.h"

#define BTL_EAGAIN 11

#define btl_tag(first, size) ((__u64)(first) << 32 | (size) << 1 | 1)
#define btl_tag_first(tag) ((tag) >> 32)
#define btl_tag_size(tag) ((tag) >> 1 & 0xffff)

static __always_inline void *btl_reserve(__u32 first, int is_fixed, __u64 size)
{
	if (size > btl_slot_size) {
		if (btl_wanted())
			btl_count_failure(BTL_EMSGSIZE);
		return 0;
	}
	return btl_take_zeroed(size,
			       btl_tag(is_fixed ? first : first + size % 8 * btl_cpu_slots, size));
}

/* The target is tested here: a script would take a failed reservation for a loss of its own. */
static __always_inline void btl_submit(__u32 first, void *data)
{
	const __u64 tag = ((volatile btl_word *)data)[-1];

	if (btl_wanted()) {
		__u64 size = btl_tag_size(tag);

		asm volatile("" : "+r"(size));
		if (size <= btl_slot_size)
			btl_send(btl_program_context(), &btl_output, first + btl_tag_first(tag),
				 data, size);
	}
	btl_give_back(data);
}

#define btl_reserving(number, role, text, ring, bytes, flags)            \
	({                                                               \
		btl_describe_call(number, role, text, (void *)0, bytes); \
		enum {                                                   \
			btl_is_fixed = __builtin_constant_p(bytes)       \
		};                                                       \
                                                                         \
		(void)(ring), (void)(flags);                             \
		btl_reserve(BTL_CALL.first, btl_is_fixed, bytes);        \
	})

#define btl_submitting(number, role, data, flags)             \
	({                                                    \
		btl_describe_call(number, role, "", data, 0); \
                                                              \
		(void)(flags);                                \
		btl_submit(BTL_CALL.first, (void *)(data));   \
	})

#define bpf_ringbuf_reserve(ring, size, flags) \
	btl_reserving(__COUNTER__, reserves, #ring, ring, size, flags)
#define bpf_ringbuf_submit(data, flags) btl_submitting(__COUNTER__, submits, data, flags)
#define bpf_ringbuf_discard(data, flags) ((void)(flags), btl_give_back((void *)(data)))

#define bpf_ringbuf_output(buffer, data, size, flags)                       \
	btl_plain_output(__COUNTER__, ring, #buffer, btl_program_context(), \
			 ((void)(buffer), &btl_output), flags, data, size)

/* A script that looks sees a large buffer that is always empty. 1 is BPF_RB_RING_SIZE. */
#define bpf_ringbuf_query(ring, what) ((void)(ring), (what) == 1 ? 1ULL << 30 : 0ULL)

/* Dynptrs are called by number, since a script may bring headers that are older than they are. */
static __always_inline long btl_make_dynptr(void *data, __u64 size, void *dynptr)
{
	long (*const from_memory)(void *, __u64, __u64, void *) = (void *)197;
	static char btl_no_bytes;

	asm volatile("" : "+r"(size));
	if (data && size <= btl_slot_size)
		return from_memory(data, size, 0, dynptr);
	/* The script goes on to discard it. Flags that are invalid make a null dynptr. */
	from_memory(&btl_no_bytes, 0, -1, dynptr);
	return -BTL_EAGAIN;
}

/* A dynptr does not give the verifier the slot that it points into, only an address. */
static __always_inline void *btl_dynptr_payload(void *dynptr)
{
	void *(*const data_of)(void *, __u64, __u64) = (void *)203;
	const void *data = data_of(dynptr, 0, 0);

#pragma clang loop unroll(disable)
	for (__u32 i = 0; data && i < BTL_SLOTS_MAX; i++) {
		__u32 key = i;
		btl_word *slot = bpf_map_lookup_elem(&btl_scratch, &key);
		__u64 distance = (__u64)data;

		if (!slot)
			break;
		asm volatile("%0 -= %1" : "+r"(distance) : "r"(slot + 1));
		if (distance <= btl_slot_size)
			return slot + 1;
	}
	return 0;
}

#define bpf_ringbuf_reserve_dynptr(ring, size, flags, dynptr)                                      \
	({                                                                                         \
		__u64 btl_wish = (__u32)(size);                                                    \
                                                                                                   \
		btl_make_dynptr(                                                                   \
			btl_reserving(__COUNTER__, reserves_dynptr, #ring, ring, btl_wish, flags), \
			btl_wish, dynptr);                                                         \
	})

#define bpf_ringbuf_submit_dynptr(dynptr, flags)                                         \
	({                                                                               \
		void *btl_payload = btl_dynptr_payload(dynptr);                          \
                                                                                         \
		if (btl_payload)                                                         \
			btl_submitting(__COUNTER__, submits_dynptr, btl_payload, flags); \
	})

#define bpf_ringbuf_discard_dynptr(dynptr, flags)                \
	({                                                       \
		void *btl_payload = btl_dynptr_payload(dynptr);  \
                                                                 \
		if (btl_payload)                                 \
			bpf_ringbuf_discard(btl_payload, flags); \
	})
