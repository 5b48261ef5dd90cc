/* One member of a C type. A whole type is an array of these, in depth-first order. */
#pragma once

#include "records/values/stencil.h"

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
	bool is_probe; /* an enum whose names come once the script is loaded */
	u32 count;     /* of an array's elements */
	u32 extent;    /* this field and those inside it: the next member is this + extent */

	/* In order of value. A printf's literal that is not sent is a string's one enumerator. */
	VEC(struct enumerator) enumerators;
};

/* `member` points at each of a struct's own members in turn. */
#define for_each_member(member, parent)                                                          \
	for (typeof(*(parent)) *(member) = (parent) + 1; (member) < (parent) + (parent)->extent; \
	     (member) += (member)->extent)

void field_free(struct field *field);

/* NULL if the enum has no name for this value. */
const char *field_enumerator_name(const struct field *field, u64 value);

/* Whether a field of this kind and size can be shown that way. */
bool field_allows(const struct field *field, enum field_display display);

/* As stencil_add_integer(), for a member of the root. */
bool field_add_to_stencil(struct stencil *stencil, const struct field *field,
			  const struct conversion *conversion);

/* Whether it is a whole integer of 1, 2, 4 or 8 bytes. */
bool field_is_word(const struct field *field);
