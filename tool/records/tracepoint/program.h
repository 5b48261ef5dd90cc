/*
 * A tracepoint's print format, compiled. It prints what libtraceevent would, quirks included, many
 * times faster. What it does not know is left to the library.
 */
#pragma once

#include "records/values/scalar.h"
#include "records/tracepoint/layout.h"

enum trace_op {
	TRACE_NUMBER,
	TRACE_LOAD,
	TRACE_CHOICE, /* of numbers or of strings */
	TRACE_TEXT,
	TRACE_STRING,
	TRACE_SYMBOLIC,
	TRACE_FLAGS,

	/* The binary operators, on unsigned numbers. */
	TRACE_ADD,
	TRACE_SUBTRACT,
	TRACE_MULTIPLY,
	TRACE_DIVIDE,
	TRACE_REMAINDER,
	TRACE_AND,
	TRACE_OR,
	TRACE_SHIFT_LEFT,
	TRACE_SHIFT_RIGHT,
	TRACE_BOTH,
	TRACE_EITHER,
	TRACE_EQUAL,
	TRACE_UNEQUAL,
	TRACE_LESS,
	TRACE_AT_MOST,
	TRACE_GREATER,
	TRACE_AT_LEAST,
};

struct trace_name {
	u64 value;
	const char *text;
};

struct trace_node {
	enum trace_op op;
	const struct trace_node *left, *right, *condition;
	u64 number; /* or where to load from */
	u32 size;
	const char *text; /* or what stands between flags */
	const struct trace_field *field;
	VEC(struct trace_name) names;
};

/* A hole in the stencil. */
struct trace_piece {
	struct conversion conversion;
	const struct trace_node *value;
};

struct trace_program {
	const struct trace_layout *layout;
	struct stencil stencil;
	VEC(struct trace_piece *) pieces;
	VEC(struct trace_node *) nodes;
};

/* NULL if the format needs the library. */
struct trace_program *trace_program_compile(const struct tep_event *event,
					    const struct trace_layout *layout);
void trace_program_free(struct trace_program *program);

/* For its stencil. */
void trace_program_fill_hole(struct out *out, const void *hole, const void *context);

/* The hit must be whole. */
void trace_program_print(struct out *out, const struct trace_program *program, const u8 *data,
			 size_t size, const struct payload_context *context);
