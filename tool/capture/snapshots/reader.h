/* The two sorts of thing that a snapshot reads: the header's aggregates, and plain results. */
#pragma once

#include "capture/snapshots/maps.h"
#include "capture/snapshots/table.h"
#include "script/aggregates/declared.h"
#include "timeline/order/order.h"

/* One snapshot, as it is being taken. */
struct snapshot {
	u64 start, end;
	u64 run_start;
	u16 flags; /* for its next record */
	bool last;
	u16 generation; /* the one that scripts are updating, and that stays unless this is the last
			 */
	const struct catalog *catalog;
	struct table *stack_cache;
	struct order *order;
};

struct declared_source {
	const struct aggregate_maps *maps;
	const struct declared_aggregate *aggregate;
	const struct btl_aggregate *state; /* in the kernel */
	u32 key_schema;
	u64 reported[BTL_MISSES];
};

/* Takes the cells out of the kernel, and adds their record and the losses. */
int snapshot_declared(struct snapshot *snapshot, struct declared_source *source, struct error *err);

struct plain_source {
	const struct plain_result *result;
	u32 key_schema, value_schema;
	struct intern keys; /* of a histogram */
	VEC(u64) seen;	    /* the slots of each, as the last snapshot had them */
};

/* Adds the record, unless there is nothing to show. The map stays as it is. */
int snapshot_plain(struct snapshot *snapshot, struct plain_source *source, struct error *err);

/* Adds frames to the table's newest stack, or with NULL the mark of lost ones. */
void snapshot_add_frames(struct snapshot_table *table, const struct stored_stack *stack,
			 bool kernel);

/* Sets the remedy for a map that is too small, and that --map-size calls `name`. */
void snapshot_suggest_size(struct loss *loss, const char *name, const struct bpf_map *map);

/* Reports how often an aggregate has a lost stack. `map` may be NULL if never. */
void snapshot_report_stacks(const struct snapshot *snapshot, const char *aggregate,
			    const char *map_name, const struct bpf_map *map, u64 count);

/* Adds the table's record to the snapshot, and frees the table. */
int snapshot_finish(struct snapshot *snapshot, struct snapshot_table *table, struct error *err);
