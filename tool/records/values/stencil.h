/*
 * A stencil is a precompiled print format: pieces of text, and the offsets of the integers between
 * them. Typed events, printf formats and tracepoint formats all compile to one. Any other value is
 * a hole, which a callback prints. All zeroes is an empty stencil.
 */
#pragma once

#include "base/containers/vec.h"
#include "records/values/conversion.h"

struct stencil_step;

typedef void (*hole_filler)(struct out *out, const void *hole, const void *context);

struct stencil {
	VEC(struct stencil_step) steps;
	hole_filler fill;
};

/* Where an integer lies in the payload, in native byte order. */
struct stencil_integer {
	u32 offset, size;
	bool is_signed;
};

/* `text` is already escaped. */
void stencil_add_text(struct stencil *stencil, const char *text, size_t size);

/* Returns false, and adds nothing, for a size or conversion that has no fast path. */
bool stencil_add_integer(struct stencil *stencil, struct stencil_integer integer,
			 const struct conversion *conversion);

void stencil_add_hole(struct stencil *stencil, const void *hole);
void stencil_free(struct stencil *stencil);

/* `payload` holds every integer that was added. `context` is for the holes. */
void stencil_print(struct out *out, const struct stencil *stencil, const u8 *payload,
		   const void *context);
