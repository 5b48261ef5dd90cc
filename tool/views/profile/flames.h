/* A flame graph as one SVG, complete without its script, which adds zoom and search. */
#pragma once

#include "views/profile/profile.h"

/* Beside its width, each box adds up this many amounts for its colour and its tooltip. */
#define FLAME_AMOUNTS 2

struct box {
	struct level level;
	u32 row;
	double start, width; /* a sum of u64 weights may exceed a u64 */
	double amounts[FLAME_AMOUNTS];
};

struct paint {
	const char *class, *legend; /* the second may be NULL */
	u8 red, green, blue;
};

/* Set the first four; the rest starts as zero. */
struct flames {
	double total; /* of the widths that will be added */
	struct paint (*paint)(const struct flames *flames, const struct box *box);

	/* What follows its name in a box's tooltip, as XML with no " (" in it. */
	void (*describe)(struct out *out, const struct flames *flames, const struct box *box);
	const void *context;

	VEC(struct paint) legend;
	struct out title, subtitle, footer; /* not escaped */

	VEC(struct box) boxes, open;
	double position, amounts[FLAME_AMOUNTS];
	u32 rows;
};

/* Paths with the same first levels must come together. Call flames_end() after the last. */
void flames_add(struct flames *flames, struct path path, double width,
		const double amounts[FLAME_AMOUNTS]);
void flames_end(struct flames *flames);

int flames_write(const struct flames *flames, struct output *output, struct error *err);
void flames_free(struct flames *flames);
