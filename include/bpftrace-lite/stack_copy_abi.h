/* The layouts that stack_copy.h and the tool share. The rules of abi.h apply. */
#pragma once

#include "names_abi.h"

#define BTL_STACK_PAGE 4096
#define BTL_PIECE_PAGES 4
#define BTL_COPY_PAGES_MAX 64
#define BTL_RETURNS_MAX 64 /* as many uretprobes as the kernel lets a thread have pending */
#define BTL_TRUST_BITS 16
#define BTL_REGISTER_WORDS 34

/*
 * A second argument to bpf_task_pt_regs(), by which the tool's checks of a script know
 * btl_copy_stack(): it reads nothing from the context, and the script never sees those registers.
 */
#define BTL_COPY_MARK 0x62746c63

/* Whose sample a copy is for. One may interrupt another between its copy and its sample. */
enum btl_copy_user {
	BTL_FOR_SAMPLE,
	BTL_FOR_SWITCH,
	BTL_FOR_EVENT,
	BTL_COPY_USERS
};

/* The rows of the perf_event_array btl_copies, each with one event for each CPU. */
enum btl_copy_row {
	BTL_ROW_PIECES,
	BTL_ROW_COUNTED, /* the keys that `profile` leaves for the tool to count */
	BTL_COPY_ROWS
};

#define BTL_PIECE_RETURNS 0x1  /* its bytes are pairs: a stack pointer and a true return address */
#define BTL_PIECE_SHORT 0x2    /* the copy ends where frame pointers can take over */
#define BTL_PIECE_NO_STACK 0x4 /* exec has taken the old stack away */

/* A copy is one or more of these, each with its bytes, sent just before the sample. */
struct btl_piece {
	__u32 user, flags;
	__u32 offset, size; /* of the bytes; the offset counts from the stack pointer */
	__u64 address_space;
	__u64 registers[BTL_REGISTER_WORDS]; /* the start of the kernel's struct pt_regs */
};

/*
 * The words of the kernel's that are read. The tool finds them, since CO-RE would slow the loading
 * of every object with this code, even in a run without stacks.
 */
enum btl_kernel_field {
	BTL_TASK_MM,
	BTL_TASK_LEADER,
	BTL_TASK_START_TIME,
	BTL_TASK_EXEC_ID,
	BTL_TASK_THREAD_POINTER,
	BTL_MM_STACK_TOP,
	BTL_TASK_PROBED, /* its offset is 0 if the kernel lacks it or any of the rest */
	BTL_PROBED_ADDRESS,
	BTL_PROBED_SLOT,
	BTL_PROBED_ACTIVE,
	BTL_PROBED_CALLS,
	BTL_CALL_STACK,
	BTL_CALL_RETURN,
	BTL_CALL_NEXT,
	BTL_KERNEL_FIELDS
};

/* The one value of the map btl_copy_advice, which the tool maps and writes. */
struct btl_copy_advice {
	__u32 limits[BTL_COPY_USERS]; /* the most bytes to copy */
	__u32 chain_max;	      /* the most callers that a sample's chain is sure to hold */
	__u32 cpu_slots;
	__u32 offsets[BTL_KERNEL_FIELDS];
	__u32 reserved[13];

	/* The tags of addresses from which the frame pointer is known to lead to the caller. */
	__u64 trusted[1 << BTL_TRUST_BITS];
};

/* Added to a tag: the rest of the stack from there is known, so the chain need go no further. */
#define BTL_TRUST_END 1

/* For a caller, `address` is its return address less one. */
static inline __attribute__((always_inline)) __u64 btl_trust_tag(__u64 address_space, __u64 address)
{
	const __u64 mixed =
		(address_space * 0xd6e8feb86659fd93ULL + address) * 0x9e3779b97f4a7c15ULL;

	return (mixed & ~3ULL) | 2;
}

#define BTL_TRUST_SLOT(tag) ((tag) >> (64 - BTL_TRUST_BITS))
