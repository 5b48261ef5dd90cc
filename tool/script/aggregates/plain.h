/*
 * Finding the results of a plain libbpf script among its maps and globals. The script's own loader
 * would know which to print and how. We infer that from their names, types and uses, by the rules
 * in docs/aggregates.md.
 */
#pragma once

#include "script/state.h"

/* Adds them to script->aggregates. For a script that uses the header, only those of --print-map. */
int plain_aggregates_find(struct script *script, const struct result_options *options,
			  struct error *err);

/* Refuses an option that names a map or global which none of the scripts has. */
int plain_aggregates_check(const script_list *scripts, const struct result_options *options,
			   struct error *err);

/* After loading: drops the maps that the script deletes from, such as those of start times. */
void plain_aggregates_drop_scratch(struct script *script);

/* The script's stack-trace map, or NULL if it has several: a stack id does not name its map. */
struct bpf_map *only_stack_map(const struct bpf_object *object);
