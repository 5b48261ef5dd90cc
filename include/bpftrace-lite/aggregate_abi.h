/*
 * The layouts of aggregates that a compiled script and the tool share; abi.h's rules hold here too.
 * An aggregate NAME is the global btl_aggregate_NAME, and the maps btl_cells_NAME and btl_hot_NAME.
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
	BTL_STOPWATCH = 64, /* has no hot map, and its values are times */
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
	__u64 padding[BTL_MAX_KEY /
		      8]; /* the key's bits that are in no member: the tool sets them */
};

/* Each map key opens with this; the member `key` follows. */
struct btl_cell_id {
	__u16 generation;
	__u16 cpu;    /* in the hot map */
	__u16 fine;   /* a histogram's bucket, 32 to each power of two; and the sign */
	__u16 linear; /* and its linear bucket */
} __attribute__((aligned(8)));

#define BTL_NEGATIVE 0x8000

/* Values of one sign, by their magnitudes. */
struct btl_cell {
	__u64 count;
	__u64 least, most;
	__u64 sum, carries;
	__u64 created; /* a time at which the key's stacks were valid */
};

/*
 * The array btl_writers has one of these for each CPU, in cache lines of its own. It counts the
 * updates under way: those of even generations in its low half, of odd ones in its high half.
 */
struct btl_writers {
	__u64 busy;
	__u64 unused[15];
};

#define BTL_WRITER(generation) (1ULL << ((generation)&1) * 32)

/* A stack id is one of these two, or BTL_STACK_ID() of its place in a map btl_stacks_TIER. */
#define BTL_NO_STACK 0
#define BTL_LOST_STACK 1
#define BTL_STACK_TIERS 3
#define BTL_STACK_TIER_SHIFT 28
#define BTL_STACK_ID(tier, index) (((tier) + 1U) << BTL_STACK_TIER_SHIFT | (index))

struct btl_stack {
	__u32 kernel, user;
	__u32 pid;		 /* in the tool's namespace; 0 if there is no user stack */
	__u32 btl_address_space; /* changes on exec, and when the pid is reused */
};
BTL_DECLARED(((struct btl_stack *)0)->BTL_STACK_MEMBER);
