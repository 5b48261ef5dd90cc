/* What snapshots.c shares with the code that reads one aggregate: cells.c, sweep.c, plain.c. */
#pragma once

#include "capture/snapshots/stack_store.h"
#include "capture/snapshots/table.h"
#include "script/aggregates/aggregate.h"

/* What previews have taken out of the kernel. The last snapshot has it all again. */
struct kept_cells {
	struct intern keys;
	VEC(struct btl_cell) cells; /* one for each key */
};

struct direct_cell {
	struct btl_cell_id id;
	struct btl_cell cell;
};

/* Empties one map of cells. It starts as zeroes. */
struct sweeper {
	struct bpf_object *object; /* loaded when the map first has many */
	u8 *basket;		   /* NULL without the object */
	bool was_tried;
	u64 last_count;
};

struct sweep {
	const struct bpf_map *map;
	u32 current_generation;						   /* its cells stay */
	void (*take)(u8 *key, const struct btl_cell *cell, void *context); /* may change the key */
	void *context;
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
	VEC(struct direct_cell) aside; /* for the next reading */
	struct sweeper shared, hot;
	bool had_new_cells; /* at the last reading */

	/* For a plain histogram: its keys, and the slots of each at the last snapshot. */
	struct intern keys;
	VEC(u64) seen;
};

#define NO_GENERATION UINT32_MAX

/* Deletes each cell from the map, and calls `take` if it has counted anything. */
int sweep_cells(struct sweeper *sweeper, const struct sweep *sweep, struct error *err);
void sweeper_free(struct sweeper *sweeper);

/* Maps the direct cells, if there are any, and empties them. Before any program runs. */
int open_direct_cells(struct aggregate_reader *reader, struct error *err);

/* Empties the direct cells of a finished generation, which the next but one uses again. */
void set_direct_cells_aside(struct aggregate_reader *reader, u32 generation);

/* Moves the cells out of the kernel into `table`, except those of `current_generation`. */
int read_cells(struct aggregate_reader *reader, u32 current_generation,
	       struct snapshot_table *table, struct error *err);

/* Copies a plain map or global into `table`; of a histogram, what it gained since the last call. */
int read_plain(struct aggregate_reader *reader, struct snapshot_table *table, struct error *err);
