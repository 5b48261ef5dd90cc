/*
 * Emptying a map of cells. A few are taken with two system calls each, and many by
 * progs/sweep.bpf.c. The kernel's batch operations will not do: they cannot spare the cells in use,
 * and it skips kprobe and tracepoint programs on this CPU for as long as one runs.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "../../../progs/sweep.h"
#include "base/embed.h"
#include "base/guard.h"
#include "capture/snapshots/reader.h"
#include "kernel/features.h"
#include "script/explain/libbpf_log.h"

/* The program is slower over an empty bucket than a system call is, and has to be loaded first. */
#define BUCKETS_PER_CALL 128
#define FEW_CELLS 1024

/* These bound one run of the program. Where it is not preempted, other tasks wait for its CPU. */
#define BASKET_BYTES (8 << 20)
#define UNPREEMPTED_BASKET_BYTES (1 << 20)

EMBED_PROG(sweep);

static struct bpf_map *map_named(const struct sweeper *sweeper, const char *name)
{
	return bpf_object__find_map_by_name(sweeper->object, name);
}

static bool load_program(struct sweeper *sweeper, const struct bpf_map *cells)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = BTL_PREFIX "sweep");
	const u32 key_words = bpf_map__key_size(cells) / sizeof(u64);
	const u32 entry_size = sizeof(struct btl_cell) + bpf_map__key_size(cells);
	const u32 room = kernel_has(FEATURE_UNPREEMPTED) ? UNPREEMPTED_BASKET_BYTES : BASKET_BYTES;
	struct bpf_map *basket;
	struct error ignored;

	sweeper->object = bpf_object__open_mem(sweep_prog, EMBEDDED_SIZE(sweep_prog), &options);
	if (!sweeper->object || bpf_map__key_size(cells) % sizeof(u64))
		return false;
	basket = map_named(sweeper, BTL_STRING(SWEEP_BASKET_MAP));
	bpf_map__set_value_size(basket, entry_size);
	bpf_map__set_max_entries(basket, MIN(room / entry_size, bpf_map__max_entries(cells) + 1));
	bpf_map__set_initial_value(map_named(sweeper, SWEEP_KEY_WORDS_SECTION), &key_words,
				   sizeof(key_words));
	if (bpf_map__reuse_fd(map_named(sweeper, BTL_STRING(SWEEP_CELLS_MAP)),
			      bpf_map__fd(cells)) ||
	    bpf_object__load(sweeper->object))
		return false;
	sweeper->basket = map_mmap(basket, &ignored);
	return sweeper->basket;
}

static bool has_program(struct sweeper *sweeper, const struct bpf_map *cells)
{
	if (!sweeper->was_tried && !load_program(sweeper, cells))
		bpf_object__close(TAKE(sweeper->object));
	sweeper->was_tried = true;
	libbpf_log_clear();
	return sweeper->basket;
}

/* False if cells may be left. */
static bool take_by_program(struct sweeper *sweeper, const struct sweep *sweep)
{
	const struct bpf_map *basket = map_named(sweeper, BTL_STRING(SWEEP_BASKET_MAP));
	const int program = bpf_program__fd(bpf_object__next_program(sweeper->object, NULL));
	const size_t entry_size = bpf_map__value_size(basket);
	struct sweep_round round = { .current_generation = sweep->current_generation };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &round, .ctx_size_in = sizeof(round));

	do {
		if (bpf_prog_test_run_opts(program, &run))
			return false;
		for (u32 i = 0; i < round.taken; i++) {
			struct btl_cell *cell = (void *)(sweeper->basket + i * entry_size);

			if (cell->count)
				sweep->take((u8 *)(cell + 1), cell, sweep->context);
		}
		sweeper->last_count += round.taken;
	} while (round.taken == bpf_map__max_entries(basket) && !round.has_failed);
	return !round.has_failed;
}

static int take_by_keys(struct sweeper *sweeper, const struct sweep *sweep, struct out *keys,
			struct error *err)
{
	for (size_t at = 0; at < keys->size; at += bpf_map__key_size(sweep->map)) {
		u8 *key = (u8 *)keys->data + at;
		struct btl_cell cell;

		if (((struct btl_cell_id *)key)->generation == sweep->current_generation)
			continue;
		if (bpf_map_lookup_and_delete_elem(bpf_map__fd(sweep->map), key, &cell))
			return map_read_failed(sweep->map, err);
		if (cell.count)
			sweep->take(key, &cell, sweep->context);
		sweeper->last_count++;
	}
	return 0;
}

int sweep_cells(struct sweeper *sweeper, const struct sweep *sweep, struct error *err)
{
	const u64 many = MAX(bpf_map__max_entries(sweep->map) / BUCKETS_PER_CALL, FEW_CELLS);
	const bool expects_many = sweeper->last_count >= many;
	AUTO(out_free) struct out keys = {};

	sweeper->last_count = 0;
	if (!expects_many && map_list_some_keys(sweep->map, many, &keys, err))
		return -1;
	if (expects_many || keys.size == many * bpf_map__key_size(sweep->map)) {
		if (has_program(sweeper, sweep->map) && take_by_program(sweeper, sweep))
			return 0;
		keys.size = 0;
		if (map_list_keys(sweep->map, &keys, err))
			return -1;
	}
	return take_by_keys(sweeper, sweep, &keys, err);
}

void sweeper_free(struct sweeper *sweeper)
{
	if (sweeper->basket)
		map_munmap(map_named(sweeper, BTL_STRING(SWEEP_BASKET_MAP)), sweeper->basket);
	bpf_object__close(sweeper->object);
}
