/*
 * A script sees a function's arguments as words: each integer or pointer is one, and a small struct
 * has one for each register that it takes. Floating-point values and large structs have none.
 */
#pragma once

#include "base/containers/vec.h"
#include "probes/arguments/location.h"

#define WORDS_MAX 8

struct word {
	struct location location;
	u32 parameter; /* its index in the signature */
	u32 offset;    /* in the parameter */
	bool is_typed; /* its size and sign are those of a declared type */
	bool is_signed, is_pointer;
	bool is_address; /* of the parameter, which the caller has copied */
};

struct words {
	struct word items[WORDS_MAX];
	u32 count;
	bool is_complete; /* the function has no more, unless there are WORDS_MAX */
};

static inline void words_add(struct words *words, struct word word)
{
	if (words->count < WORDS_MAX)
		words->items[words->count++] = word;
}
