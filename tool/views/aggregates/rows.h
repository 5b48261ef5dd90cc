/* An aggregate record made ready for any view: its rows in order, and its stacks resolved. */
#pragma once

#include "base/containers/intern.h"
#include "timeline/view.h"
#include "views/aggregates/distribution.h"
#include "views/aggregates/merge.h"
#include "views/options.h"

struct aggregate_rows {
	struct aggregate aggregate;
	const struct schema *key_schema, *value_schema; /* or NULL */
	u32_list shown;					/* the indexes of those to show */
	struct payload_context context;			/* for printing keys and values */

	const struct moment *moment;
	u32 columns; /* of frames */
	struct merged_rows merged;
	VEC(struct frame) frames;
	struct intern names;
	struct table callers; /* that have been named, by address and process */
};

/* False, after a notice, if the record cannot be read. */
bool aggregate_rows_open(struct aggregate_rows *rows, const struct catalog *catalog,
			 const struct moment *moment, const struct view_options *options);
void aggregate_rows_close(struct aggregate_rows *rows);

/* The innermost frame of a DISPLAY_STACK field, valid until the next call; NULL if it has none. */
const struct frame *aggregate_rows_leaf(struct aggregate_rows *rows, const void *field,
					size_t size);
