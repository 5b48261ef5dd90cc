/* Source that the tool has written around typed text, and messages that point into that text. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "base/error.h"

/* Bytes of the source that were copied from the typed text. With no size, a line that stands for
 * it. */
struct origin {
	size_t written, typed, size;
};

struct origins {
	const char *name; /* of the typed text, for messages */
	const char *typed;
	struct out source;
	VEC(struct origin) all; /* in the order of the source */

	/* Completes the object. Returns 1 if it has rewritten the source instead, 0 or -1. */
	int (*revise)(void *writer, struct out *object, struct error *err);
	void *writer;
};

/* Appends NAME:LINE:COLUMN, the text after it, and under that the typed line and a caret. */
void origins_point(const char *name, const char *typed, size_t offset, const char *text,
		   struct out *out);

/* Replaces each position in the source, and its quote, in what clang or the tool has said. */
void origins_rewrite(const struct origins *origins, const char *message, struct out *out);

/* The same for an error, unless `origins` is NULL. Returns -1. */
int origins_blame(const struct origins *origins, struct error *err);

void origins_free(struct origins *origins);
