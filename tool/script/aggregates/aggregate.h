/*
 * A result that a script keeps in the kernel, and that capture/snapshots/ turns into records. It is
 * either declared with the header's macros (declared.h), or a plain libbpf map or global (plain.h).
 */
#pragma once

#include "base/types.h"
#include "bpftrace-lite/aggregate_abi.h"
#include "records/schema/schema.h"
#include "records/stream/aggregate.h"

struct bpf_map;

enum aggregate_storage {
	STORED_IN_CELLS,     /* HIST(), COUNT() and so on: a snapshot empties the maps */
	STORED_IN_STOPWATCH, /* STOPWATCH(): it has no records, but its losses are reported */
	STORED_IN_MAP,	     /* a plain map: a snapshot leaves it as it is */
	STORED_IN_GLOBAL,    /* likewise */
};

/* An array of counts within a plain value, shown as a histogram. */
struct slots {
	u32 offset, count, size; /* `count` is 0 if the value has none */
};

struct script_aggregate {
	const char *name;
	enum aggregate_storage storage;

	/* What all its records have in common. The schemas' indexes are set with the catalog. */
	struct aggregate_head head;
	struct schema *key_schema, *value_schema; /* either may be NULL */
	bool in_catalog;			  /* which then owns the schemas */
	bool shown_empty;			  /* it has a record even if it has no keys */

	struct bpf_map *map; /* NULL for a global */
	u32 owner_offset; /* of a struct btl_key_owner in its keys, if they hold a symbol_t; or 0 */
	struct bpf_map *hot; /* the per-CPU cells */
	bool takes_direct_cells;
	struct btl_direct direct;   /* where those are, */
	struct bpf_map *direct_map; /* in this map */
	/* All NULL unless it holds stack ids. Only ABI version 1 has more than one. */
	struct bpf_map *stacks[BTL_STACK_TIERS];

	/* Where the global is; for the header's aggregates, their struct btl_aggregate. */
	struct bpf_map *section;
	u32 offset;
	bool notes_new_cells; /* that struct has the member has_new_cells */

	/* For plain maps and globals. */
	bool chosen; /* with --print-map */
	u32 value_size;
	struct slots slots; /* not part of value_schema */
	u32 elements;	    /* of a global: 1 unless it is an array */
	u8 *initial;	    /* a global's value before the run */
	bool *summed;	    /* for each byte of a map's value: whether programs add to it */
};

static inline bool is_stack_size(size_t size)
{
	return size == sizeof(struct btl_stack) || size == sizeof(struct btl_stack_v1);
}

static inline bool aggregate_is_plain(const struct script_aggregate *aggregate)
{
	return aggregate->storage == STORED_IN_MAP || aggregate->storage == STORED_IN_GLOBAL;
}

static inline void aggregate_free(struct script_aggregate *aggregate)
{
	if (!aggregate->in_catalog) {
		schema_free(aggregate->key_schema);
		schema_free(aggregate->value_schema);
	}
	free(aggregate->initial);
	free(aggregate->summed);
}
