/* A symbol in a range map, with no symbol table: of BPF or JIT code, or from a recording. */
#pragma once

#include "symbols/frame.h"
#include "symbols/range_map.h"

#define SYMBOL_NAME_MAX 4096

struct label {
	struct refcount refs;
	enum frame_kind kind;
	const char *dso;
	char name[];
};

/* A name, and addresses or offsets that all have it. */
struct code_name {
	u64 start, end;
	u64 origin; /* where the function starts */
	const char *name;
};

static inline const struct label *label_of(const struct range *range)
{
	return container_of(range->object, struct label, refs);
}

/* Sets [start, end) to a new label. Both strings are copied. */
void label_set(struct range_map *map, u64 start, u64 end, enum frame_kind kind, const char *name,
	       const char *dso);

/* The same for user code, with no limit on the name. Returns the label, or NULL if it is empty. */
struct refcount *label_put(struct range_map *map, const struct code_name *name);

bool label_find(const struct range_map *map, u64 address, struct code_name *found);

/* Fills in all of a frame but its address. The range must hold a label. */
void label_describe(const struct range *range, struct frame *frame);
