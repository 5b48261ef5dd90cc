/*
 * The layouts of aggregates that a compiled script and the tool share. The rules of abi.h apply.
 * Each aggregate is one struct btl_aggregate in .data and two hash maps: see cells.h.
 */
#pragma once

#include "names_abi.h"

enum btl_kind {
	BTL_HIST,
	BTL_LINEAR_HIST,
	BTL_COUNT,
	BTL_SUM,
	BTL_MINIMUM,
	BTL_MAXIMUM,
	BTL_MEAN,
	BTL_STATS,
	BTL_STOPWATCH = 64, /* has no hot map, and its values are struct btl_watch */
};

#define BTL_MAX_KEY 192
#define BTL_MAX_LINEAR_BUCKETS 10000

/* Why an update was lost. */
enum btl_miss {
	BTL_MAP_FULL,
	BTL_NO_MEMORY,
	BTL_MAP_BUSY,
	BTL_MISSES
};

struct btl_shape {
	__u64 kind;
	__s64 low, high, step;
};

struct btl_aggregate {
	struct btl_shape shape;
	__u64 lost[BTL_MISSES];
	__u64 padding[BTL_MAX_KEY / 8]; /* set by the tool: a mask of the key's padding */
	__u64 has_new_cells; /* in its maps; cleared by the tool. Older objects end before it */
};

/* Every map key starts with this. The script's own key follows, as the member `key`. */
struct btl_cell_id {
	__u16 generation;
	__u16 cpu;    /* in the hot map */
	__u16 fine;   /* a histogram's bucket, 32 per power of two; plus BTL_NEGATIVE */
	__u16 linear; /* a linear histogram's bucket */
} __attribute__((aligned(8)));

/*
 * This follows a key that may hold a symbol_t. It is zero unless one of those is a user address.
 * The tool says which words of the key they are, by the bits of the constant
 * BTL_SYMBOL_WORDS(name).
 */
struct btl_key_owner {
	__u32 pid; /* these are as in struct btl_stack */
	__u32 address_space;
};

#define BTL_NEGATIVE 0x8000

/* Statistics of the absolute values in one bucket. `carries` is the high half of the sum. */
struct btl_cell {
	__u64 count;
	__u64 least, most;
	__u64 sum, carries;
	__u64 created; /* when the key's stacks were valid, for symbol lookup */
};

/*
 * An aggregate without a key finds most of its cells by index, in the array btl_direct_cells:
 * at cpu * stride + first + generation % 2 * buckets + fine. The tool sets this, and empties the
 * cells. An aggregate of 0 buckets has none there.
 */
struct btl_direct {
	__u32 first, buckets, stride;
};

/* A running stopwatch. The ids are the initial namespace's, or 0 if it times no process or thread.
 */
struct btl_watch {
	__u64 start;
	__u32 pid, tid;
};

/*
 * The array btl_writers has one of these for each CPU, padded to avoid false sharing. `busy` counts
 * the updates in progress: its low half those of even generations, its high half those of odd ones.
 */
struct btl_writers {
	__u64 busy;
	__u64 direct; /* likewise, the one update that has this CPU's part of btl_direct_cells */
	__u64 unused[14];
};

#define BTL_WRITER(generation) (1ULL << ((generation)&1) * 32)

/* A stack's id is one of these two, or a hash of the stack. */
#define BTL_NO_STACK 0
#define BTL_LOST_STACK 1

struct btl_stack {
	__u64 kernel, user;
	__u32 pid;		 /* in the tool's namespace; 0 if there is no user stack */
	__u32 btl_address_space; /* changes on exec, and when the pid is reused */
};
BTL_DECLARED(((struct btl_stack *)0)->BTL_STACK_MEMBER);

/*
 * The map btl_stacks holds each stack once for each generation in which it was taken: a head and
 * then the frames, cut into parts. A part makes a hash entry of just 256 bytes.
 */
#define BTL_PART_WORDS 23

struct btl_part_key {
	__u64 id; /* of the stack, plus the number of the part */
	__u64 generation;
};

/*
 * A frame-pointer chain lacks the callers of functions that have pushed no frame. A "top" is an
 * address of code on top of the user stack, from which the tool can restore one. Its high byte is
 * its distance from the stack pointer in words, or BTL_TOP_LINK for arm64's link register.
 */
#define BTL_TOPS 6
#define BTL_TOP_WORDS 32
#define BTL_TOP_SHIFT 56
#define BTL_TOP_LINK 0x7f
#define BTL_TOP_CHAINED 0x7e /* in place of 0, if the kernel has put it into the chain */

struct btl_stack_head {
	__u64 time; /* of the first hit */
	__u16 depth;
	__u16 top_count;
	__u32 is_cut; /* the chain left the process's code, or was too deep */
	__u64 tops[BTL_TOPS];
};

/* A slot of the array btl_stack_scratch has this much room for the header's own use. */
#define BTL_STACK_SCRATCH 768

/* In objects of ABI version 1. An id is BTL_STACK_ID() of an entry in the map btl_stacks_TIER. */
#define BTL_STACK_TIERS 3
#define BTL_STACK_TIER_SHIFT 28
#define BTL_STACK_ID(tier, index) (((tier) + 1U) << BTL_STACK_TIER_SHIFT | (index))

struct btl_stack_v1 {
	__u32 kernel, user, pid, btl_address_space;
};
