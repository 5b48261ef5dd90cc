/* A script's printf: its format, checked against its arguments once and compiled. */
#pragma once

#include "records/values/field.h"
#include "base/error.h"

/* Some text, then a conversion unless `argument` is NULL. */
struct print_piece {
	struct out text, json; /* already escaped */
	struct conversion conversion;
	const struct field *width, *precision, *argument;
};

struct print_format {
	VEC(struct print_piece) pieces;
};

/*
 * The arguments are the members of `root`, which must outlive the result. Each gets the display of
 * its conversion. Fails with the argument that does not fit.
 */
struct print_format *print_format_compile(const char *text, struct field *root, struct error *err);
void print_format_free(struct print_format *format);
