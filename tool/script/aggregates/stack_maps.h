/* The maps behind callstack_t: see include/bpftrace-lite/stack.h. */
#pragma once

#include "script/state.h"

struct stack_maps {
	struct bpf_map *table, *spare, *scratch;
};

typedef VEC(const struct bpf_map *) map_list;

/* All NULL unless the object has them as the header declares them, and an aggregate needs them. */
struct stack_maps stack_maps_of(const struct script *script);

/* Before loading a script that has them. `depth` is the most frames that the kernel will give. */
void stack_maps_size(const struct script *script, u32 entries, u32 depth, u32 cpu_slots);

/* Appends the maps, and sections of globals, in which the script may keep a stack for later. */
void stack_holders_find(const struct script *script, map_list *holders);
