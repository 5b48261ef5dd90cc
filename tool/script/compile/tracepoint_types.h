/* A tracepoint's fields as a C type, struct tracepoint__SYSTEM__NAME, made from its format. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "base/error.h"

struct bpf_program;
struct btf;
struct mentions;

/* Appends each such type that the script mentions, as TRACEPOINT() does, and does not define. */
int tracepoint_types_generate(const struct mentions *mentions, struct out *header,
			      struct error *err);

/* The tag of the type of `tracepoint` (system/name). The caller frees it. */
char *tracepoint_tag(const char *tracepoint);

/*
 * Appends the C that reads the field of this number from ctx, if there is one, and counts the
 * fields. The number of a system call is not one of them.
 */
int tracepoint_argument(const char *tracepoint, u32 number, struct out *out, u32 *count,
			struct error *err);

/* A field of a tracepoint's type, as it was when the script was compiled. */
struct compiled_field {
	const char *name; /* in the object's BTF */
	u32 offset, size;
	bool is_locator; /* a __data_loc or __rel_loc */
	bool has_moved;	 /* this kernel lacks it, or has it at another offset or in another form */
};

typedef VEC(struct compiled_field) compiled_field_list;

/*
 * Compares the type of a program's context with this kernel's format of `tracepoint` (system/name),
 * and lists its fields. The list stays empty unless tracepoint_types_generate() made that type.
 */
int tracepoint_types_compare(const struct btf *btf, const struct bpf_program *program,
			     const char *tracepoint, compiled_field_list *fields,
			     struct error *err);

/* Appends a line for each field, as it is declared, after `indent`. */
int tracepoint_fields_describe(const char *tracepoint, const char *indent, struct out *out,
			       struct error *err);

/* Whether two spellings are the same once each is made a C name. */
bool tracepoint_names_agree(const char *a, const char *b);
