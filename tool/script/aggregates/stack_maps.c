#include "script/aggregates/stack_maps.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/containers/table.h"
#include "script/aggregates/map_uses.h"

#define SPARE_PARTS_PER_CPU 64
#define SPARE_PARTS_LEAST 1024
#define SLOTS_FOR_PREEMPTED 512
#define MAX_TYPE_DEPTH 32

static struct bpf_map *find_table(const struct script *script, const char *name)
{
	struct bpf_map *map = bpf_object__find_map_by_name(script->object, name);

	if (!map || bpf_map__key_size(map) != sizeof(struct btl_part_key) ||
	    bpf_map__value_size(map) != BTL_PART_WORDS * sizeof(u64))
		return NULL;
	return map;
}

struct stack_maps stack_maps_of(const struct script *script)
{
	const struct stack_maps maps = {
		find_table(script, BTL_STRING(BTL_STACK_TABLE_MAP)),
		find_table(script, BTL_STRING(BTL_SPARE_STACKS_MAP)),
		bpf_object__find_map_by_name(script->object, BTL_STRING(BTL_STACK_SCRATCH_MAP)),
	};

	vec_for_each(aggregate, &script->aggregates)
		if (maps.table && maps.spare && maps.scratch && aggregate->stacks[0] == maps.table)
			return maps;
	return (struct stack_maps){};
}

void stack_maps_size(const struct script *script, u32 entries, u32 depth, u32 cpu_slots)
{
	const struct stack_maps maps = stack_maps_of(script);
	const u32 slots = cpu_slots + SLOTS_FOR_PREEMPTED;

	bpf_map__set_max_entries(maps.table, entries);
	/* Not declared so, or old kernels would refuse every script that includes the header. */
	bpf_map__set_map_flags(maps.table, BPF_F_NO_PREALLOC);
	bpf_map__set_max_entries(maps.spare,
				 MAX(SPARE_PARTS_PER_CPU * cpu_slots, SPARE_PARTS_LEAST));
	bpf_map__set_max_entries(maps.scratch, slots);
	bpf_map__set_value_size(maps.scratch, BTL_STACK_SCRATCH + sizeof(struct btl_stack_head) +
						      (depth + BTL_PART_WORDS) * sizeof(u64));
	global_set(&script->globals, BTL_STRING(BTL_STACK_DEPTH_CONSTANT), &depth, sizeof(depth));
	global_set(&script->globals, BTL_STRING(BTL_STACK_SLOTS_CONSTANT), &slots, sizeof(slots));
}

/* `seen` has the structs that were found to hold none. */
static bool holds_stack(const struct btf *btf, u32 id, u32 depth, struct table *seen)
{
	const int resolved = id && depth < MAX_TYPE_DEPTH ? btf__resolve_type(btf, id) : -1;
	const struct btf_type *type = resolved > 0 ? btf__type_by_id(btf, resolved) : NULL;

	if (type && btf_is_array(type))
		return holds_stack(btf, btf_array(type)->type, depth + 1, seen);
	if (!type || !btf_is_composite(type) || table_get(seen, resolved))
		return false;
	for (u32 i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;

		if (!strcmp(btf__name_by_offset(btf, member->name_off) ?: "",
			    BTL_STRING(BTL_STACK_MEMBER)) ||
		    holds_stack(btf, member->type, depth + 1, seen))
			return true;
	}
	table_put(seen, resolved, seen);
	return false;
}

static void add_holder(map_list *holders, const struct bpf_map *map)
{
	vec_for_each(known, holders)
		if (*known == map)
			return;
	vec_push(holders, map);
}

void stack_holders_find(const struct script *script, map_list *holders)
{
	const struct btf *btf = bpf_object__btf(script->object);
	struct table seen = {};
	struct bpf_map *map;

	bpf_object__for_each_map(map, script->object)
		if (map_is_users(map) &&
		    (holds_stack(btf, bpf_map__btf_key_type_id(map), 0, &seen) ||
		     holds_stack(btf, bpf_map__btf_value_type_id(map), 0, &seen)))
			add_holder(holders, map);
	vec_for_each(global, &script->globals)
		if (holds_stack(btf, global->type, 0, &seen))
			add_holder(holders, global->section);
	table_free(&seen, NULL);
}
