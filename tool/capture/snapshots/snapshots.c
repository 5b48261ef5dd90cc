#include "capture/snapshots/snapshots.h"

#include <bpf/libbpf.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/guard.h"
#include "bpftrace-lite/abi.h"
#include "capture/snapshots/reader.h"
#include "script/aggregates/map_sizes.h"

/* An update takes well under a microsecond, unless its program is preempted. */
#define SPIN_NS (20 * NS_PER_US)
#define INTERVAL_WAIT_NS (20 * NS_PER_MS)
#define LAST_WAIT_NS (500 * NS_PER_MS)

/* A program may be preempted between taking a stack and counting it. */
#define HORIZON_MARGIN_NS NS_PER_SECOND

/* One script's counts of updates in progress, one for each CPU. */
struct writers {
	const struct bpf_map *map;
	struct btl_writers *cpus;
};

struct snapshots {
	struct btl_control *control;
	VEC(struct writers) writers;
	VEC(struct aggregate_reader) readers;
	VEC(struct stack_store *) stores;
	struct table stack_cache;
	bool has_lasting_stacks; /* in a stack-trace map, which is never emptied */
	bool has_user_symbols;
	bool had_rows;
	bool in_intervals;
	bool is_behind; /* the generation before the current one has not been read */
	u64 run_start, unread_since;
};

/* The snapshot being taken. */
struct snapshot {
	u64 start, end;
	bool last, is_preview;
	u16 flags; /* for its next record */
	struct order *order;
};

static int add_script(struct snapshots *snapshots, const struct script *script, struct error *err)
{
	struct stack_store *store = stack_store_create(script);
	struct writers writers = {};

	if (store)
		vec_push(&snapshots->stores, store);
	vec_for_each(aggregate, &script->aggregates) {
		struct aggregate_reader reader = { .aggregate = aggregate, .stacks = store };

		snapshots->has_lasting_stacks |=
			aggregate->stacks[0] &&
			bpf_map__type(aggregate->stacks[0]) == BPF_MAP_TYPE_STACK_TRACE;
		snapshots->has_user_symbols |= aggregate->owner_offset != 0;
		if (!aggregate_is_plain(aggregate) &&
		    !(reader.section = map_mmap(aggregate->section, err)))
			return -1;
		vec_push(&snapshots->readers, reader);
		if (open_direct_cells(vec_last(&snapshots->readers), err))
			return -1;
		if (aggregate->storage == STORED_IN_CELLS)
			writers.map = bpf_object__find_map_by_name(script->object,
								   BTL_STRING(BTL_WRITERS_MAP));
	}
	if (!writers.map)
		return 0;
	writers.cpus = map_mmap(writers.map, err);
	vec_push(&snapshots->writers, writers);
	return writers.cpus ? 0 : -1;
}

struct snapshots *snapshots_create(const script_list *scripts, struct btl_control *control,
				   struct error *err)
{
	struct snapshots *snapshots = NEW(struct snapshots);

	snapshots->control = control;
	vec_for_each(script, scripts) {
		if (add_script(snapshots, *script, err)) {
			snapshots_free(snapshots);
			return NULL;
		}
	}
	return snapshots;
}

static u64 updates_in_progress(const struct btl_writers *writers)
{
	return __atomic_load_n(&writers->busy, __ATOMIC_SEQ_CST) |
	       __atomic_load_n(&writers->direct, __ATOMIC_SEQ_CST);
}

/* Waits until no program is updating the cells of `generation`. False after `deadline`. */
static bool await_writers(const struct snapshots *snapshots, u32 generation, u64 deadline)
{
	const u64 mask = BTL_WRITER(generation) * UINT32_MAX, spin_until = monotonic_ns() + SPIN_NS;

	vec_for_each(writers, &snapshots->writers) {
		for (u32 cpu = 0; cpu < bpf_map__max_entries(writers->map); cpu++) {
			while (updates_in_progress(&writers->cpus[cpu]) & mask) {
				if (monotonic_ns() > deadline)
					return false;
				if (monotonic_ns() > spin_until)
					usleep(100);
			}
		}
	}
	return true;
}

/* Starts the next generation. False if some program is still updating an earlier one. */
static bool end_generation(struct snapshots *snapshots, u64 wait_ns)
{
	const u32 generation = snapshots->control->generation;
	const u64 deadline = monotonic_ns() + wait_ns;

	if (!await_writers(snapshots, generation - 1, deadline))
		return false;
	if (snapshots->is_behind)
		vec_for_each(reader, &snapshots->readers)
			set_direct_cells_aside(reader, generation - 1);
	__atomic_store_n(&snapshots->control->generation, generation + 1, __ATOMIC_SEQ_CST);
	snapshots->is_behind = !await_writers(snapshots, generation, deadline);
	return !snapshots->is_behind;
}

static void suggest_size(struct loss *loss, const char *name, const struct bpf_map *map)
{
	snprintf(loss->remedy, sizeof(loss->remedy), "enlarge it with --map-size %.64s=%llu", name,
		 4ULL * bpf_map__max_entries(map));
}

static void report_lost_updates(const struct snapshot *snapshot, struct aggregate_reader *reader)
{
	const struct script_aggregate *aggregate = reader->aggregate;
	const struct btl_aggregate *state = (void *)(reader->section + aggregate->offset);

	for (enum btl_miss miss = 0; miss < BTL_MISSES; miss++) {
		const u64 lost = __atomic_load_n(&state->lost[miss], __ATOMIC_RELAXED);
		struct loss loss = loss_of(LOSS_MAP_FULL, LOST_UPDATES,
					   lost - reader->reported[miss], aggregate->name);

		if (aggregate->head.flags & AGGREGATE_OF_SAMPLES)
			loss.unit = LOST_SAMPLES;
		if (miss == BTL_MAP_FULL) {
			suggest_size(&loss, aggregate->name, aggregate->map);
		} else {
			loss.cause = LOSS_OUTPUT_FAILED;
			loss.error = miss == BTL_NO_MEMORY ? ENOMEM : EBUSY;
		}
		order_add_loss(snapshot->order, origin_at(snapshot->end), &loss);
		reader->reported[miss] = lost;
	}
}

static void report_lost_stacks(const struct snapshot *snapshot,
			       const struct script_aggregate *aggregate, u64 count)
{
	const struct bpf_map *map = aggregate->stacks[0];
	const bool is_plain = aggregate_is_plain(aggregate);
	struct loss loss = loss_of(LOSS_STACK, LOST_STACKS, count, aggregate->name);

	/* A plain map keeps its keys, so each snapshot counts the same ones again. */
	if (!map || snapshot->is_preview || (is_plain && !snapshot->last))
		return;
	suggest_size(&loss, is_plain ? bpf_map__name(map) : STACKS_NAME, map);
	order_add_loss(snapshot->order, origin_at(snapshot->end), &loss);
}

static int add_record(struct snapshot *snapshot, struct snapshot_table *table, struct error *err)
{
	AUTO(out_free) struct out body = {};

	table->head.flags |= snapshot->flags;
	snapshot->flags = 0;
	snapshot_table_encode(table, &body);
	snapshot_table_free(table); /* before order_add_private() makes another copy */
	if (body.size > PRIVATE_BODY_MAX) {
		fail(err, "%s has grown beyond %u MiB", table->name, PRIVATE_BODY_MAX >> 20);
		return error_hint(err, "print it in parts, with --interval");
	}
	order_add_private(snapshot->order, PRIVATE_AGGREGATE, origin_at(snapshot->end), body.data,
			  body.size);
	return 0;
}

static int take_one(struct snapshots *snapshots, struct snapshot *snapshot,
		    struct aggregate_reader *reader, struct error *err)
{
	const struct script_aggregate *aggregate = reader->aggregate;
	const u32 current = snapshot->last ? NO_GENERATION : (u16)snapshots->control->generation;
	AUTO(snapshot_table_free)
	struct snapshot_table table = {
		.name = aggregate->name,
		.head = aggregate->head,
		.stack_cache = &snapshots->stack_cache,
	};

	if (snapshot->is_preview)
		table.head.flags |= AGGREGATE_PREVIEW;
	if (reader->section)
		report_lost_updates(snapshot, reader);
	if (aggregate->storage == STORED_IN_STOPWATCH)
		return 0;
	if (aggregate_is_plain(aggregate) ? read_plain(reader, &table, err) :
					    read_cells(reader, current, &table, err))
		return -1;
	if (!table.cells.count && !aggregate->shown_empty)
		return 0;
	report_lost_stacks(snapshot, aggregate, table.lost_stacks);
	snapshots->had_rows |= table.cells.count > 0;
	table.head.start =
		table.head.flags & AGGREGATE_CUMULATIVE ? snapshots->run_start : snapshot->start;
	table.head.end = snapshot->end;
	table.head.number = reader - snapshots->readers.items + 1;
	return add_record(snapshot, &table, err);
}

/* Lets the reader drop the address spaces that no stack still to come was taken in. */
static void prune_stacks(const struct snapshots *snapshots, const struct snapshot *snapshot)
{
	u64 horizon = snapshot->start - MIN(snapshot->start, HORIZON_MARGIN_NS);
	AUTO(out_free) struct out body = {};

	if (!snapshots->stores.count && !snapshots->has_user_symbols)
		return;
	out_object(&body, horizon);
	vec_for_each(store, &snapshots->stores) {
		stack_store_prune(*store, snapshot->end, &body);
		horizon = snapshots->has_lasting_stacks ? 0 :
							  MIN(horizon, stack_store_oldest(*store));
	}
	memcpy(body.data, &horizon, sizeof(horizon));
	order_add_private(snapshot->order, PRIVATE_STACK_HORIZON, origin_at(snapshot->end),
			  body.data, body.size);
}

static int take_all(struct snapshots *snapshots, struct snapshot *snapshot, struct error *err)
{
	const u64 current = snapshot->last ? UINT64_MAX : snapshots->control->generation;

	vec_for_each(store, &snapshots->stores)
		if (stack_store_fill(*store, current, err))
			return -1;
	vec_for_each(reader, &snapshots->readers)
		if (take_one(snapshots, snapshot, reader, err))
			return -1;
	return 0;
}

int snapshots_preview(struct snapshots *snapshots, u64 start, u64 end, struct order *order,
		      struct error *err)
{
	struct snapshot snapshot = {
		start, end, .is_preview = true, .flags = AGGREGATE_OPENS_INTERVAL, .order = order,
	};

	snapshots->run_start = start;
	if (end_generation(snapshots, LAST_WAIT_NS))
		return take_all(snapshots, &snapshot, err);
	notice("cannot print the aggregates now: a program is preempted in an update");
	return 0;
}

int snapshots_take(struct snapshots *snapshots, u64 start, u64 end, bool last, struct order *order,
		   struct error *err)
{
	struct snapshot snapshot = { .end = end, .last = last, .order = order };

	snapshots->in_intervals |= !last;
	snapshots->run_start = snapshots->run_start ?: start;
	snapshots->unread_since = snapshots->unread_since ?: start;

	/* If a preempted program is still mid-update, this interval becomes part of the next. */
	if (!end_generation(snapshots, last ? LAST_WAIT_NS : INTERVAL_WAIT_NS) && !last)
		return 0;
	snapshot.flags = snapshots->in_intervals ? AGGREGATE_OPENS_INTERVAL : 0;
	snapshot.start = snapshots->unread_since;
	snapshots->unread_since = 0;
	if (take_all(snapshots, &snapshot, err))
		return -1;
	if (!last)
		prune_stacks(snapshots, &snapshot);
	return 0;
}

bool snapshots_had_rows(const struct snapshots *snapshots)
{
	return snapshots->had_rows;
}

void snapshots_free(struct snapshots *snapshots)
{
	if (!snapshots)
		return;
	vec_for_each(writers, &snapshots->writers)
		map_munmap(writers->map, writers->cpus);
	vec_for_each(reader, &snapshots->readers) {
		map_munmap(reader->aggregate->section, reader->section);
		map_munmap(reader->aggregate->direct_map, reader->direct);
		sweeper_free(&reader->shared);
		sweeper_free(&reader->hot);
		intern_free(&reader->keys);
		vec_free(&reader->seen);
		intern_free(&reader->kept.keys);
		vec_free(&reader->kept.cells);
		vec_free(&reader->aside);
	}
	vec_for_each(store, &snapshots->stores)
		stack_store_free(*store);
	vec_free(&snapshots->stores);
	vec_free(&snapshots->writers);
	vec_free(&snapshots->readers);
	table_free(&snapshots->stack_cache, free);
	free(snapshots);
}
