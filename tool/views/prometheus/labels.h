/* What the types of an aggregate's key and value become: labels, and the numbers of a plain map. */
#pragma once

#include "views/aggregates/rows.h"

struct key_part {
	char *name; /* of a number: "_bytes" for that member, "" for the whole value */
	const struct field *field; /* NULL if the type is unknown */
	u32 offset;
	bool in_value;
};

struct key_parts {
	VEC(struct key_part) labels, numbers;
};

void key_parts_find(struct key_parts *parts, const struct aggregate_rows *rows);
void key_parts_free(struct key_parts *parts);

/* Appends the labels of a row, as out_label() does. A stack is named by its innermost function. */
void key_parts_put_labels(struct out *labels, const struct key_parts *parts,
			  struct aggregate_rows *rows, u32 row);
