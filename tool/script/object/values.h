/* Parsing and printing the values of --set: integers, booleans, enum names, strings and lists. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"
#include "script/object/globals.h"

struct btf;

/* Sets the global. A failure is a usage error. */
int value_parse(const struct btf *btf, const struct global *global, const char *text,
		struct error *err);

/* In the form that value_parse() takes, except that a string is quoted. */
void value_print(const struct btf *btf, const struct global *global, struct out *out);

void value_print_type(const struct btf *btf, const struct global *global, struct out *out);
