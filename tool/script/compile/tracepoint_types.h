/* A tracepoint's fields as a C type, struct tracepoint__SYSTEM__NAME, made from its format. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

struct btf;
struct mentions;

/* Appends each such type that the script mentions, as TRACEPOINT() does, and does not define. */
int tracepoint_types_generate(const struct mentions *mentions, struct out *header,
			      struct error *err);

/* Refuses an object whose type for `tracepoint` (system/name) was made on a kernel that differs. */
int tracepoint_types_check(const struct btf *btf, const char *tracepoint, struct error *err);

/* Appends a line for each field, as it is declared, after `indent`. */
int tracepoint_fields_describe(const char *tracepoint, const char *indent, struct out *out,
			       struct error *err);

/* Whether two spellings are the same once each is made a C name. */
bool tracepoint_names_agree(const char *a, const char *b);
