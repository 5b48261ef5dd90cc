/*
 * The maps and globals of a plain libbpf script that could be results, and how each would print.
 * Once the script is loaded, scratch.h decides which are. docs/reference/libbpf-scripts.md has
 * the rules.
 */
#pragma once

#include "script/state.h"

/* Adds them to script->aggregates. For a script that uses the header, only those of --print-map. */
int plain_aggregates_find(struct script *script, const struct result_options *options,
			  struct error *err);

/* Refuses an option that names a map or global which none of the scripts has. */
int plain_aggregates_check(const script_list *scripts, const struct result_options *options,
			   struct error *err);

/* Whether it is the script's own, and a hash or an array. */
bool plain_can_print(const struct bpf_map *map);

/* The script's stack-trace map, or NULL if it has several: a stack id does not name its map. */
struct bpf_map *only_stack_map(const struct bpf_object *object);
