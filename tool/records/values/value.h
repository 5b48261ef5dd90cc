/* Bytes of a known type, as text or as JSON. */
#pragma once

#include "records/values/scalar.h"

/* Fewer bytes than this past the end of a type may be the kernel's padding. */
#define VALUE_PADDING_LIMIT sizeof(u64)

struct value_type {
	const struct field *root; /* NULL if the type is unknown: the bytes print as hex */

	/* Members of the root with a special meaning, or NULL. */
	const struct field *family;   /* says whether a 16-byte address holds IPv4 */
	const struct field *duration; /* of a span */
	u64 duration_scale;	      /* nanoseconds in one unit of `duration` */
};

/* Bytes to be printed, and how. They may be fewer or more than the type has. */
struct value {
	const struct value_type *type;
	const u8 *data;
	size_t size;
	const struct payload_context *context;
	bool json;
};

/* Prints `a=1 b=2`, or an object. Bytes past the type are shown as `raw`. */
void value_print_fields(struct out *out, const struct value *value);

/* The same for one member of a struct, whose bytes alone are the value's. */
void value_print_member(struct out *out, const struct field *member, const struct value *value);

/*
 * Makes a stencil that prints the same, given a struct value of the type's size as its context.
 * Returns false unless the type is a struct of fixed size.
 */
bool value_make_stencil(const struct value_type *type, bool json, struct stencil *stencil);

/* For keys and map values: a root that is not a struct prints without a label. */
void value_print_bare(struct out *out, const struct value *value);
