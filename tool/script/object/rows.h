/* Assigning rows of perf_event_arrays to output calls: see struct script_output. */
#pragma once

#include "script/state.h"

#define OUTPUT_ANY_SIZE UINT32_MAX

/* The perf_event_array of our headers, or NULL. */
struct bpf_map *rows_own_map(const struct script *script);

/* Gives a map the type, and the sizes of key and value, that sending takes. */
void rows_make_event_array(struct bpf_map *map);

/* Rows are numbered through the whole script, whatever their map. */
u32 rows_next(const struct script *script);

/*
 * Assigns rows, from output.row on, to a call that sends `size` bytes of output.schema to
 * output.map. If `may_share`, it may get the rows of an earlier call that sends the same instead.
 * `first` is where the call reads its index from, or NULL. Takes ownership of the schema.
 */
void rows_assign(struct script *script, struct script_output output, u32 size, void *first,
		 bool may_share);
