/* The type of a payload or of an aggregate's key: BTF, turned once into a flat list of fields. */
#pragma once

#include "base/error.h"
#include "records/values/value.h"

struct btf;
struct print_format;

struct schema {
	char *name;		  /* slow_read, printf, or a plain libbpf script's map */
	VEC(struct field) fields; /* the root first; none at all if the type is unknown: hex */
	char *print_text; /* a printf's format, whose arguments are the root's members; or NULL */
	struct print_format *print_format; /* the same, compiled */

	/* For a span, indexes in `fields` of members of the root; 0 for none. */
	u32 duration_field;
	u32 subject_field;  /* the thread that the span is about, if not the one that sent it */
	u32 request_field;  /* the request that a span is about, or that the thread turns to */
	u64 duration_scale; /* nanoseconds in one unit of the duration field */

	/* Derived by schema_finish(). */
	struct value_type type;
	bool has_symbols; /* printing it looks up addresses */

	/* As text and as JSON, for payloads from `whole_size` up to below `whole_limit`. */
	struct stencil stencils[2];
	size_t whole_size, whole_limit;
};

#define SCHEMA_MAX_DEPTH 32
#define SCHEMA_MAX_FIELDS 65536

/* Any sized type may be the root. An anonymous member's fields join those of its parent. */
struct schema *schema_from_btf(const char *name, const struct btf *btf, u32 type_id,
			       struct error *err);
struct schema *schema_unknown(const char *name);
void schema_free(struct schema *schema);

/* Whether fields[index] is an integer of up to 8 bytes, and a member of the root. */
bool schema_has_number_at(const struct schema *schema, u32 index);

/* Call after any change. Checks that the schema is safe to print by, and compiles it. */
int schema_finish(struct schema *schema, struct error *err);

/* Moves a printf's string literals from its arguments into its format, and finishes it again. */
int schema_fold_literals(struct schema *schema, struct error *err);

/* The body of a PRIVATE_SCHEMA record. Decoding trusts nothing. */
void schema_encode(const struct schema *schema, struct out *out);
struct schema *schema_decode(const void *data, size_t size, struct error *err);
