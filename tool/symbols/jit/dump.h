/*
 * The jitdump format, in which a runtime logs each function that it compiles, with the time and
 * perhaps its unwind data. Nothing in it is trusted. All zeroes has read nothing.
 */
#pragma once

#include "base/containers/cursor.h"
#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "symbols/label.h"

/* The parser needs a whole record, or this much of a longer one. */
#define JIT_DUMP_PIECE (64U << 10)

struct jit_function {
	struct refcount refs;
	u64 since, size;
	struct range_map replaced; /* what lay at its addresses before */
	const char *name;
	const u8 *eh_frame; /* laid out to follow the code, at a multiple of 8 bytes */
	u32 eh_frame_size;
};

struct jit_dump {
	u64 position;	   /* in the file, of the next record */
	const char *fault; /* why the record there cannot be read, or NULL */
	bool untimed;	   /* its clock is not that of the samples */
	u64 latest;	   /* of its times */

	struct range_map code; /* of the latest functions */
	VEC(struct jit_function *) functions;
	struct out eh_frame; /* for the next function */
};

/* `bytes` start at dump->position. That moves on, maybe past their end. */
void jit_dump_parse(struct jit_dump *dump, struct cursor bytes);

/* The function that was at the address at that time, or NULL. */
const struct jit_function *jit_dump_find(const struct jit_dump *dump, u64 time, u64 address,
					 struct code_name *found);

void jit_dump_free(struct jit_dump *dump);
