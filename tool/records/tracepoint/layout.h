/* Where the fields of a tracepoint lie in its raw data. */
#pragma once

#include <event-parse.h>

#include "base/containers/vec.h"

#define TRACE_HIT_MAX 0x10000U

struct trace_field {
	const char *name;
	u32 offset, size;
	u32 element_size; /* 0 unless it is an array */
	bool is_signed, is_string, is_pointer, is_common, is_widened_int;
	bool is_dynamic;  /* it holds the place and length of its data */
	bool is_relative; /* and that place counts from the field's end */
};

struct trace_layout {
	VEC(struct trace_field) fields;
	u32 least_size;
	bool has_dynamic_fields;
	bool swapped; /* the records have the other byte order */
};

/* Points into `event`. The caller frees `fields`. */
struct trace_layout trace_layout_of(const struct tep_event *event, bool swapped);

/* A number of 1, 2, 4 or 8 bytes in the byte order of the records, not sign-extended. */
u64 trace_load(const struct trace_layout *layout, const u8 *at, u32 size);

/* The bytes of a field, wherever in the hit they are. NULL if they lie outside it. */
const u8 *trace_field_bytes(const struct trace_layout *layout, const struct trace_field *field,
			    const u8 *data, size_t size, u32 *length);

/* Whether every field lies within the hit. */
bool trace_hit_is_whole(const struct trace_layout *layout, const u8 *data, size_t size);
