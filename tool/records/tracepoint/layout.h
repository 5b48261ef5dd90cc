/* What the files behind records/tracepoint/format.h share. */
#pragma once

#include <event-parse.h>

#include "base/containers/table.h"
#include "base/containers/vec.h"
#include "records/tracepoint/format.h"

struct trace_formats {
	struct tep_handle *tep;
	struct table by_id;
	VEC(void *) plugins;
	struct out strings;
	bool swapped; /* the records have the other byte order */
	u32 long_size;

	/* For the one hit that libtraceevent is printing. */
	struct trace_seq text;
	u8 *copy;
	const struct payload_context *context;
};

struct trace_field {
	const char *name;
	u32 offset, size;
	u32 element_size; /* 0 unless it is an array */
	bool is_signed, is_string, is_pointer, is_common, is_widened_int;
	bool is_dynamic;  /* it holds the place and length of its data */
	bool is_relative; /* and that place counts from the field's end */
};

struct trace_format {
	struct trace_formats *formats;
	struct tep_event *event;
	char *text;
	VEC(struct trace_field) fields;
	u32 least_size;
	bool has_dynamic_fields, has_symbols;
	struct trace_program *program; /* NULL if only libtraceevent can print it */
};

/* A number of 1, 2, 4 or 8 bytes in the byte order of the records, not sign-extended. */
u64 trace_load(const struct trace_formats *formats, const u8 *at, u32 size);

/* The bytes of a field, wherever in the hit they are. NULL if they lie outside it. */
const u8 *trace_field_bytes(const struct trace_format *format, const struct trace_field *field,
			    const u8 *data, size_t size, u32 *length);

/* Whether every field lies within the hit. */
bool trace_hit_is_whole(const struct trace_format *format, const u8 *data, size_t size);
