#include "capture/snapshots/snapshots.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "bpftrace-lite/abi.h"
#include "capture/snapshots/reader.h"

/* An update takes well under a microsecond, unless its program is preempted. */
#define SPIN_NS (20 * NS_PER_US)
#define INTERVAL_WAIT_NS (20 * NS_PER_MS)
#define LAST_WAIT_NS (500 * NS_PER_MS)

/* What one script shares with the tool through memory. */
struct shared {
	const struct aggregate_maps *maps;
	u8 *data;
	struct btl_writers *writers;
};

struct snapshots {
	struct btl_control *control;
	const struct catalog *catalog;
	VEC(struct shared) shared;
	VEC(struct declared_source) declared;
	VEC(struct plain_source) plain;
	struct table stack_cache;
	bool in_intervals;
	u64 run_start, unread_since;
};

static u32 add_schema(struct catalog *catalog, struct schema **schema)
{
	return *schema ? catalog_add_schema(catalog, TAKE(*schema)) : NO_SCHEMA;
}

static int add_declared(struct snapshots *snapshots, struct aggregate_maps *maps,
			struct catalog *catalog, struct error *err)
{
	struct shared *shared;

	vec_push(&snapshots->shared, (struct shared){ .maps = maps });
	shared = vec_last(&snapshots->shared);
	shared->data = map_share(maps->data, err);
	if (!shared->data)
		return -1;
	if (maps->writers) {
		shared->writers = map_share(maps->writers, err);
		if (!shared->writers)
			return -1;
	}
	vec_for_each(aggregate, &maps->declared) {
		struct declared_source source = {
			.maps = maps,
			.aggregate = aggregate,
			.state = (void *)(shared->data + aggregate->offset),
			.key_schema = NO_SCHEMA,
		};

		if (aggregate->shape.kind != BTL_STOPWATCH) {
			source.key_schema = add_schema(catalog, &aggregate->key_schema);
			catalog->has_aggregates = true;
			catalog->has_stack_aggregates |= aggregate->has_stack;
		}
		vec_push(&snapshots->declared, source);
	}
	return 0;
}

static void add_plain(struct snapshots *snapshots, const struct script *script,
		      struct catalog *catalog)
{
	plain_results_drop_scratch(script, &script->aggregates->plain);
	if (script->aggregates->plain.count && script->aggregates->beyond_target)
		notice("%s does not know of the target: its maps count the whole system",
		       script->name);
	vec_for_each(result, &script->aggregates->plain) {
		struct plain_source source = { .result = result };

		source.key_schema = add_schema(catalog, &result->key_schema);
		source.value_schema = add_schema(catalog, &result->value_schema);
		vec_push(&snapshots->plain, source);
		catalog->has_aggregates = true;
		catalog->has_stack_aggregates |= result->stacks != NULL;
	}
}

struct snapshots *snapshots_create(const script_list *scripts, struct btl_control *control,
				   struct catalog *catalog, struct error *err)
{
	struct snapshots *snapshots = NEW(struct snapshots);

	snapshots->control = control;
	snapshots->catalog = catalog;
	vec_for_each(script, scripts) {
		struct aggregate_maps *maps = (*script)->aggregates;

		if (maps->declared.count && add_declared(snapshots, maps, catalog, err)) {
			snapshots_free(snapshots);
			return NULL;
		}
		add_plain(snapshots, *script, catalog);
	}
	return snapshots;
}

/* Whether the updates of a generation that is over have all finished by `deadline`. */
static bool await_writers(const struct snapshots *snapshots, u32 generation, u64 deadline)
{
	const u64 mask = BTL_WRITER(generation) * UINT32_MAX, spin_until = monotonic_ns() + SPIN_NS;

	vec_for_each(shared, &snapshots->shared) {
		const u32 cpus = shared->writers ? bpf_map__max_entries(shared->maps->writers) : 0;

		for (u32 cpu = 0; cpu < cpus; cpu++) {
			while (__atomic_load_n(&shared->writers[cpu].busy, __ATOMIC_SEQ_CST) &
			       mask) {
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
static bool end_generation(const struct snapshots *snapshots, u64 wait_ns)
{
	const u32 generation = snapshots->control->generation;
	const u64 deadline = monotonic_ns() + wait_ns;

	if (!await_writers(snapshots, generation - 1, deadline))
		return false;
	__atomic_store_n(&snapshots->control->generation, generation + 1, __ATOMIC_SEQ_CST);
	return await_writers(snapshots, generation, deadline);
}

int snapshots_take(struct snapshots *snapshots, u64 start, u64 end, bool last, struct order *order,
		   struct error *err)
{
	struct snapshot snapshot = {
		.end = end,
		.last = last,
		.catalog = snapshots->catalog,
		.stack_cache = &snapshots->stack_cache,
		.order = order,
	};

	snapshots->in_intervals |= !last;
	snapshots->run_start = snapshots->run_start ?: start;
	snapshots->unread_since = snapshots->unread_since ?: start;

	/* Rather than hold up the rings, let this interval become part of the next. */
	if (!end_generation(snapshots, last ? LAST_WAIT_NS : INTERVAL_WAIT_NS) && !last)
		return 0;
	snapshot.generation = snapshots->control->generation;
	snapshot.flags = snapshots->in_intervals ? AGGREGATE_OPENS_INTERVAL : 0;
	snapshot.run_start = snapshots->run_start;
	snapshot.start = snapshots->unread_since;
	snapshots->unread_since = 0;
	vec_for_each(source, &snapshots->declared)
		if (snapshot_declared(&snapshot, source, err))
			return -1;
	vec_for_each(source, &snapshots->plain)
		if (snapshot_plain(&snapshot, source, err))
			return -1;
	return 0;
}

void snapshots_free(struct snapshots *snapshots)
{
	if (!snapshots)
		return;
	vec_for_each(shared, &snapshots->shared) {
		map_unshare(shared->maps->data, shared->data);
		map_unshare(shared->maps->writers, shared->writers);
	}
	vec_for_each(source, &snapshots->plain) {
		intern_free(&source->keys);
		vec_free(&source->seen);
	}
	vec_free(&snapshots->shared);
	vec_free(&snapshots->declared);
	vec_free(&snapshots->plain);
	table_free(&snapshots->stack_cache, free);
	free(snapshots);
}
