/* Parsing and printing the values of --set: integers, booleans, enum names, strings and lists. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"
#include "script/object/globals.h"

struct btf;

/* Sets the global. A failure is a usage error. */
int value_parse(const struct btf *btf, const struct global *global, const char *text,
		struct error *err);

/* The same for the part of it that `members` names, such as ".peer.port"; all of it for "". */
int value_parse_member(const struct btf *btf, struct global global, const char *members,
		       const char *text, struct error *err);

/* In the form that value_parse() takes, except that a string is quoted. */
void value_print(const struct btf *btf, const struct global *global, struct out *out);

void value_print_type(const struct btf *btf, const struct global *global, struct out *out);
