/* What snapshots.c shares with the code that reads one aggregate: cells.c and plain.c. */
#pragma once

#include "capture/snapshots/stack_store.h"
#include "capture/snapshots/table.h"
#include "script/aggregates/aggregate.h"

/* What previews have taken out of the kernel. The last snapshot has it all again. */
struct kept_cells {
	struct intern keys;
	VEC(struct btl_cell) cells; /* one for each key */
};

/* What is kept about an aggregate from one snapshot to the next. */
struct aggregate_reader {
	const struct script_aggregate *aggregate;

	/* For the header's aggregates and stopwatches. */
	struct stack_store *stacks; /* its script's, or NULL */
	u8 *section;		    /* aggregate->section, mapped */
	struct btl_cell *direct;    /* aggregate->direct_map, mapped, or NULL */
	u64 reported[BTL_MISSES];   /* the lost updates so far */
	struct kept_cells kept;

	/* For a plain histogram: its keys, and the slots of each at the last snapshot. */
	struct intern keys;
	VEC(u64) seen;
};

#define NO_GENERATION UINT32_MAX

/* Maps the direct cells, if there are any, and empties them. Before any program runs. */
int open_direct_cells(struct aggregate_reader *reader, struct error *err);

/* Moves the cells out of the kernel into `table`, except those of `current_generation`. */
int read_cells(struct aggregate_reader *reader, u32 current_generation,
	       struct snapshot_table *table, struct error *err);

/* Copies a plain map or global into `table`; of a histogram, what it gained since the last call. */
int read_plain(struct aggregate_reader *reader, struct snapshot_table *table, struct error *err);
