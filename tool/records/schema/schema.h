/* The type of a payload or of an aggregate's key: BTF, turned once into a flat list of fields. */
#pragma once

#include "base/error.h"
#include "records/values/stencil.h"

struct btf;
struct print_format;

/* Recordings hold the numbers of both enums. */
enum field_kind {
	FIELD_INTEGER, /* 1 to 16 bytes, or a bit-field */
	FIELD_BOOL,
	FIELD_ENUM,
	FIELD_FLOAT,
	FIELD_POINTER,
	FIELD_STRING, /* an array of char */
	FIELD_STRUCT, /* or a union; its members follow it */
	FIELD_ARRAY,  /* its element follows it */
};

enum field_display {
	DISPLAY_PLAIN,
	DISPLAY_HEX,
	DISPLAY_DURATION, /* nanoseconds */
	DISPLAY_BYTES,
	DISPLAY_ERRNO,
	DISPLAY_SYMBOL,	 /* a kernel or user address */
	DISPLAY_ADDRESS, /* IPv4 or IPv6 by its size, in network order */
	DISPLAY_PORT,	 /* in network order */
	DISPLAY_STACK,	 /* in an aggregate's key: see records/stream/aggregate.h */
	DISPLAY_STRING,	 /* an array of bytes that are not char */
	DISPLAY_STRINGS, /* strings, each ended by a NUL */
	FIELD_DISPLAYS
};

struct enumerator {
	char *name;
	u64 value;
};

struct field {
	char *name; /* empty for an element, and for the root */
	enum field_kind kind;
	enum field_display display;
	u32 offset;		 /* in bytes, within the enclosing struct or element */
	u32 size;		 /* in bytes */
	u8 bit_offset, bit_size; /* bit_size is 0 but for a bit-field */
	bool is_signed;
	u32 count;  /* of an array's elements */
	u32 extent; /* this field and those inside it: the next member is this + extent */

	/* In order of value. A printf's literal that is not sent is a string's one enumerator. */
	VEC(struct enumerator) enumerators;
};

struct schema {
	char *name;		  /* slow_read, printf, or a plain libbpf script's map */
	VEC(struct field) fields; /* the root first; none at all if the type is unknown: hex */
	char *print_text; /* a printf's format, whose arguments are the root's members; or NULL */
	struct print_format *print_format; /* the same, compiled */

	/* For a span, indexes in `fields` of members of the root; 0 for none. */
	u32 duration_field;
	u32 subject_field;  /* the thread that the span is about, if not the one that sent it */
	u64 duration_scale; /* nanoseconds in one unit of the duration field */

	u32 family_field; /* a member that says whether an address of 16 bytes holds IPv4 */
	bool has_symbols; /* printing it looks up addresses */

	/* As text and as JSON, for payloads from `whole_size` up to below `whole_limit`. */
	struct stencil stencils[2];
	size_t whole_size, whole_limit;
};

#define SCHEMA_MAX_DEPTH 32
#define SCHEMA_MAX_FIELDS 65536

/* `member` points at each of a struct's own members in turn. */
#define for_each_member(member, parent)                                                          \
	for (typeof(*(parent)) *(member) = (parent) + 1; (member) < (parent) + (parent)->extent; \
	     (member) += (member)->extent)

/* Any sized type may be the root. An anonymous member's fields join those of its parent. */
struct schema *schema_from_btf(const char *name, const struct btf *btf, u32 type_id,
			       struct error *err);
struct schema *schema_unknown(const char *name);
void schema_free(struct schema *schema);
void field_free(struct field *field);

/* Whether a field of this kind and size can be shown that way. */
bool field_allows(const struct field *field, enum field_display display);

/* As stencil_add_integer(), for a member of the root. */
bool field_add_to_stencil(struct stencil *stencil, const struct field *field,
			  const struct conversion *conversion);

/* Whether fields[index] is an integer of up to 8 bytes, and a member of the root. */
bool schema_has_number_at(const struct schema *schema, u32 index);

/* After any change: checks that the schema is safe to print by, and works out what follows from it.
 */
int schema_finish(struct schema *schema, struct error *err);

/* The body of a PRIVATE_SCHEMA record. Decoding trusts nothing. */
void schema_encode(const struct schema *schema, struct out *out);
struct schema *schema_decode(const void *data, size_t size, struct error *err);
