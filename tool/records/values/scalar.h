/* Single values as text: what fields, printf conversions and tracepoints have in common. */
#pragma once

#include "base/containers/cursor.h"
#include "records/values/field.h"

typedef unsigned __int128 u128;
typedef __int128 s128;

/* escape_text() or escape_json(). */
typedef void (*escaper)(struct out *out, const char *text, size_t size);

/* What printing needs from the stages above this one. A NULL function prints the bare number. */
struct payload_context {
	/* The symbol that holds a kernel or user address, or NULL. */
	const char *(*symbol)(const struct payload_context *context, u64 address, u64 *offset);

	/* Prints the `size` bytes of a DISPLAY_STACK field. */
	void (*stack)(const struct payload_context *context, struct out *out, const void *field,
		      size_t size, bool json);
};

#define UNREADABLE_TEXT "<unreadable>"

/* Any integer, enum, pointer or bit-field, with its sign extended. */
u128 scalar_load_wide(const struct field *field, const u8 *at);

/* The same, cut to 64 bits. */
static inline u64 scalar_load(const struct field *field, const u8 *at)
{
	if (likely(!field->bit_size)) {
		if (field->size == sizeof(u64))
			return load_u64(at);
		if (field->size == sizeof(u32))
			return field->is_signed ? (u64)(s32)load_u32(at) : load_u32(at);
	}
	return scalar_load_wide(field, at);
}

/* NaN for a size that no float has here. */
double scalar_load_float(const struct field *field, const u8 *at);

/* Whether a string holds the header's mark for one that could not be read. */
bool string_is_unreadable(const u8 *at, size_t size);

void out_integer128(struct out *out, u128 value, bool is_signed);
void out_pointer(struct out *out, u64 address); /* with 0x */
void out_errno(struct out *out, s64 result);	/* -ENOENT, or the number */

/* `size` is 4 or 16. */
void out_ip_address(struct out *out, const u8 *bytes, size_t size);

/* name+0x10, or the address if it has no name. */
void out_symbol(struct out *out, const struct payload_context *context, u64 address,
		bool with_offset, escaper escape);
