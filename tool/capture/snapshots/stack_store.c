#include "capture/snapshots/stack_store.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "capture/snapshots/maps.h"
#include "records/stream/aggregate.h"
#include "records/stream/private.h"
#include "script/aggregates/stack_maps.h"

/* A stack lasts two rounds, which leaves a preempted program the time to count what it took. */
#define ROUND_NS NS_PER_SECOND
#define ROUNDS_KEPT 2

struct part {
	u64 round; /* in which it was last taken, or seen in a holder */
	u64 time;  /* of a first part whose stack was looked up or held; else 0 */
	u64 words[BTL_PART_WORDS];
};

struct held {
	struct stack_hold hold;
	u64 round; /* in which it was last seen in a holder */
};

struct stack_store {
	const struct bpf_map *table, *spare;
	map_list holders;
	struct table parts; /* by id */
	struct table held;  /* by stack_hold_key() */
	u64 round, round_start;
	bool is_blind; /* it has a holder that cannot be listed, such as task storage */
	struct out found;
};

struct stack_store *stack_store_create(const struct script *script)
{
	const struct stack_maps maps = stack_maps_of(script);
	struct stack_store *store;

	if (!maps.table)
		return NULL;
	store = NEW(struct stack_store);
	store->table = maps.table;
	store->spare = maps.spare;
	stack_holders_find(script, &store->holders);
	return store;
}

void stack_store_free(struct stack_store *store)
{
	if (!store)
		return;
	vec_free(&store->holders);
	table_free(&store->parts, free);
	table_free(&store->held, free);
	out_free(&store->found);
	free(store);
}

static int take_parts(struct stack_store *store, const struct bpf_map *map, u64 current_generation,
		      struct error *err)
{
	AUTO(out_free) struct out keys = {};

	if (map_list_keys(map, &keys, err))
		return -1;
	for (size_t at = 0; at < keys.size; at += sizeof(struct btl_part_key)) {
		const struct btl_part_key *key = (const void *)(keys.data + at);
		struct part part = { .round = store->round };

		if (key->generation == current_generation)
			continue;
		if (bpf_map_lookup_and_delete_elem(bpf_map__fd(map), key, part.words))
			return map_read_failed(map, err);
		free(table_put(&store->parts, key->id, xmemdup(&part, sizeof(part))));
	}
	return 0;
}

int stack_store_fill(struct stack_store *store, u64 current_generation, struct error *err)
{
	if (take_parts(store, store->spare, current_generation, err))
		return -1;
	return take_parts(store, store->table, current_generation, err);
}

const struct btl_stack_head *stack_store_find(struct stack_store *store, u64 id)
{
	size_t size = sizeof(struct btl_stack_head);

	for (store->found.size = 0; store->found.size < size; id++) {
		struct part *part = table_get(&store->parts, id);

		if (!part)
			return NULL;
		if (!store->found.size) {
			struct btl_stack_head head;

			memcpy(&head, part->words, sizeof(head));
			size += head.depth * sizeof(u64);
			part->time = head.time;
		}
		part->round = store->round;
		out_object(&store->found, part->words);
	}
	return (const void *)store->found.data;
}

static bool is_of_user_code(const struct btl_stack_head *head)
{
	return head->depth && !aggregate_frame_is_kernel(load_u64(head + 1));
}

static void note_held(struct stack_store *store, u32 pid, u64 time, struct out *holds)
{
	struct held *held = table_get(&store->held, stack_hold_key(pid, time));

	if (!held) {
		held = NEW(struct held);
		held->hold = (struct stack_hold){ time, pid, .is_held = true };
		table_put(&store->held, stack_hold_key(pid, time), held);
		out_object(holds, held->hold);
	}
	held->round = store->round;
}

/* Any word may be an id: they are hashes, so no other word will match one. */
static void keep_mentioned(struct stack_store *store, const void *bytes, size_t size,
			   struct out *holds)
{
	const size_t to_pid = offsetof(struct btl_stack, pid) - offsetof(struct btl_stack, user);

	for (size_t at = 0; at + sizeof(u64) <= size; at += sizeof(u64)) {
		const struct btl_stack_head *head = stack_store_find(store, load_u64(bytes + at));

		if (head && at + to_pid + sizeof(u32) <= size && is_of_user_code(head))
			note_held(store, load_u32(bytes + at + to_pid), head->time, holds);
	}
}

static int keep_held(struct stack_store *store, const struct bpf_map *map, struct out *holds,
		     struct error *err)
{
	const size_t key_size = bpf_map__key_size(map);
	const size_t size = ROUND_UP((size_t)bpf_map__value_size(map), 8) * map_value_copies(map);
	AUTO_FREE u8 *value = xcalloc(1, size);
	AUTO(out_free) struct out keys = {};

	if (!key_size || map_list_keys(map, &keys, err))
		return -1;
	for (size_t at = 0; at < keys.size; at += key_size) {
		keep_mentioned(store, keys.data + at, key_size, holds);
		if (!bpf_map_lookup_elem(bpf_map__fd(map), keys.data + at, value))
			keep_mentioned(store, value, size, holds);
	}
	return 0;
}

static void drop_before(struct stack_store *store, u64 round)
{
	struct table kept = {};

	table_for_each(slot, &store->parts) {
		if (((struct part *)slot->value)->round >= round)
			table_put(&kept, slot->key, slot->value);
		else
			free(slot->value);
	}
	table_free(&store->parts, NULL);
	store->parts = kept;
}

static void release_before(struct stack_store *store, u64 round, struct out *holds)
{
	struct table kept = {};

	table_for_each(slot, &store->held) {
		struct held *held = slot->value;

		if (held->round >= round) {
			table_put(&kept, slot->key, held);
			continue;
		}
		held->hold.is_held = false;
		out_object(holds, held->hold);
		free(held);
	}
	table_free(&store->held, NULL);
	store->held = kept;
}

void stack_store_prune(struct stack_store *store, u64 now, struct out *holds)
{
	struct error ignored;

	if (now < store->round_start + ROUND_NS)
		return;
	vec_for_each(holder, &store->holders)
		store->is_blind |= keep_held(store, *holder, holds, &ignored) != 0;
	store->round++;
	store->round_start = now;
	release_before(store, store->round - MIN(store->round, ROUNDS_KEPT), holds);
	if (!store->is_blind || store->parts.count > bpf_map__max_entries(store->table))
		drop_before(store, store->round - MIN(store->round, ROUNDS_KEPT));
}

u64 stack_store_oldest(const struct stack_store *store)
{
	u64 oldest = UINT64_MAX;

	if (store->is_blind)
		return 0;
	table_for_each(slot, &store->parts)
		if (((struct part *)slot->value)->time)
			oldest = MIN(oldest, ((struct part *)slot->value)->time);
	return oldest;
}
