/* How many entries a script's maps get: --map-size, and defaults for those that give no size. */
#pragma once

#include "script/state.h"

/* What --map-size calls the header's table of stacks. */
#define STACKS_NAME "stacks"

/* Refuses a --map-size that is malformed, or that names a map which none of the scripts has. */
int map_sizes_check(const script_list *scripts, const string_list *options, struct error *err);

/* Before loading. A plain map with a size of its own keeps it, unless an option names the map. */
void map_sizes_apply(struct script *script, const string_list *options, u32 cpu_slots);
