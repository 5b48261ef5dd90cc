/*
 * The body of a PRIVATE_AGGREGATE record: what one aggregate gathered in one interval. It is a head
 * and then, each padded to 8 bytes: the name, the rows, their keys, their values, their cells, the
 * stacks and their frames.
 */
#pragma once

#include "base/containers/out.h"
#include "records/stream/catalog.h"
#include "records/stream/record.h"

/* Recordings hold these numbers. They are those of enum btl_kind too. */
enum aggregate_kind {
	AGGREGATE_HIST,
	AGGREGATE_LINEAR_HIST,
	AGGREGATE_COUNT,
	AGGREGATE_SUM,
	AGGREGATE_MINIMUM,
	AGGREGATE_MAXIMUM,
	AGGREGATE_MEAN,
	AGGREGATE_STATS,
	AGGREGATE_MAP, /* a plain libbpf map or global: a row's sum is only its weight */
	AGGREGATE_KINDS
};

#define AGGREGATE_BUCKETS_ONLY 0x1   /* a cell's bounds are its bucket's, and it has no sum */
#define AGGREGATE_OPENS_INTERVAL 0x2 /* the first of a snapshot, in a run that has several */
#define AGGREGATE_CUMULATIVE 0x4 /* totals since the run began: it replaces the earlier records */
#define AGGREGATE_OF_SAMPLES 0x8 /* each update is a sample that did not leave the kernel */
#define AGGREGATE_WHOLE_MACHINE 0x10 /* the run had a target, but this counts every task */
#define AGGREGATE_PREVIEW 0x80	     /* the totals so far, which a later record has too */
#define AGGREGATE_UNWOUND 0x100	     /* its user stacks are whole, or end in TRUNCATED_FRAMES */

/* Of a log2 histogram with BUCKETS_ONLY: 0 and 1 share a bucket, and the last starts at `high`. */

#define NO_SCHEMA UINT32_MAX

struct aggregate_head {
	u32 head_size; /* later releases may add to the head */
	u16 kind, flags;
	u64 start, end;
	s64 low, high, step;	      /* of a linear histogram, which covers [low, high) */
	u32 key_schema, value_schema; /* indexes in the catalog, or NO_SCHEMA */
	u32 key_size, value_size;
	u32 name_size; /* with its NUL */
	u32 row_count, cell_count, stack_count, frame_count;
	u32 number; /* tells the run's aggregates apart, since names may repeat; 0 if unknown */
};

/* One key's cells, in ascending order. They follow those of the row before. */
struct aggregate_row {
	u32 first_cell, cell_count;
};

/* Values of one sign that lie close together. All but the count are magnitudes. */
struct aggregate_cell {
	u64 count;
	u64 least, most;
	u64 sum, sum_high; /* 128 bits */
	u32 negative;
	u32 reserved;
};

/* A key's DISPLAY_STACK field starts with a u32: the index of one of these. */
struct aggregate_stack {
	u64 time; /* when the process had these addresses; 0 if that is unknown */
	u32 pid;
	u32 first_frame, depth; /* the leaf first */
	u32 is_symbol;		/* it is no stack, but the one address of a symbol_t */
};

/* A DISPLAY_SYMBOL field of a key may be this plus the index of one that `is_symbol`. */
#define SYMBOL_IN_STACK (1ULL << 62)

/* The most frames of the kernel or of a process, and the most words of a stack. */
#define AGGREGATE_SIDE_MAX 1024
#define AGGREGATE_DEPTH_MAX (2 * AGGREGATE_SIDE_MAX + 16)

/* In place of the frames of a stack that could not be stored. */
#define LOST_KERNEL_FRAMES UINT64_MAX
#define LOST_USER_FRAMES (UINT64_MAX - 1)
#define TRUNCATED_FRAMES (UINT64_MAX - 2) /* in place of the rest of a user stack */

/*
 * The rest of the stack's words are not frames. They are the time of its kernel frames, and then
 * the "tops" of include/bpftrace-lite/aggregate_abi.h.
 */
#define STACK_NOTES (UINT64_MAX - 3)

/* A body, taken apart. The arrays belong to whoever made it. */
struct aggregate {
	struct aggregate_head head;
	const char *name;
	const struct aggregate_row *rows;
	const u8 *keys, *values;
	const struct aggregate_cell *cells;
	const struct aggregate_stack *stacks;
	const u64 *frames;
};

static inline bool aggregate_is_histogram(enum aggregate_kind kind)
{
	return kind == AGGREGATE_HIST || kind == AGGREGATE_LINEAR_HIST;
}

static inline bool aggregate_frame_is_kernel(u64 frame)
{
	return (s64)frame < 0 && (frame < STACK_NOTES || frame == LOST_KERNEL_FRAMES);
}

static inline const u8 *aggregate_key(const struct aggregate *aggregate, u32 row)
{
	return aggregate->keys + (size_t)row * aggregate->head.key_size;
}

static inline const u8 *aggregate_value(const struct aggregate *aggregate, u32 row)
{
	return aggregate->values + (size_t)row * aggregate->head.value_size;
}

/* The stack that has the process, time and address of such a field; NULL for a bare address. */
static inline const struct aggregate_stack *
aggregate_symbol_place(const struct aggregate *aggregate, u64 word)
{
	const u64 index = word - SYMBOL_IN_STACK;

	return index < aggregate->head.stack_count && aggregate->stacks[index].depth ?
		       &aggregate->stacks[index] :
		       NULL;
}

static inline bool aggregate_has_stacks(const struct aggregate *aggregate)
{
	for (u32 i = 0; i < aggregate->head.stack_count; i++)
		if (!aggregate->stacks[i].is_symbol)
			return true;
	return false;
}

/* The schema that a head names, or NULL. */
const struct schema *aggregate_schema(const struct catalog *catalog, u32 index);

/* Sets the head's head_size and name_size itself. */
void aggregate_encode(const struct aggregate *aggregate, struct out *out);

/*
 * False if the record is damaged or of a later release. Otherwise all indexes are in range, but for
 * the schemas' and those within keys.
 */
bool aggregate_decode(const struct record *record, struct aggregate *aggregate);

/* Calls `visit` for each kernel address that printing the record would look up. */
void aggregate_each_kernel_address(const struct catalog *catalog, const struct record *record,
				   void (*visit)(u64 address, void *context), void *context);
