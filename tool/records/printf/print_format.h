/* A script's printf: its format, checked against its arguments once and compiled. */
#pragma once

#include "records/values/conversion.h"
#include "records/payload.h"

/* Some text, then a conversion unless `argument` is NULL. */
struct print_piece {
	struct out text, json; /* already escaped */
	struct conversion conversion;
	const struct field *width, *precision, *argument;
};

struct print_format {
	VEC(struct print_piece) pieces;
	u32 size; /* of the arguments */
};

/* Sets schema->print_format from schema->print_text, or says which argument does not fit. */
int print_format_compile(struct schema *schema, struct error *err);
void print_format_free(struct print_format *format);

/* Moves the string literals among the arguments into the text of a compiled format. */
int print_format_fold_literals(struct schema *schema, struct error *err);

/* Fills a stencil of the schema: the text without its final newline, or that as a JSON string. */
void print_format_make_stencil(struct schema *schema, bool json);

/* The same text, for a payload too short to hold the arguments. */
void print_format_without_arguments(struct out *out, const struct print_format *format, bool json);
