/* Assigning rows of perf_event_arrays to output calls: see struct script_output. */
#pragma once

#include "script/state.h"

#define OUTPUT_ANY_SIZE UINT32_MAX

/* Rows are numbered through the whole script, whatever their map. */
u32 rows_next(const struct script *script);

/*
 * Assigns rows, from output.row on, to a call that sends `size` bytes of output.schema to
 * output.map. If `may_share`, it may get the rows of an earlier call that sends the same instead.
 * `first` is where the call reads its index from. Takes ownership of the schema.
 */
void rows_assign(struct script *script, struct script_output output, u32 size, void *first,
		 bool may_share);
