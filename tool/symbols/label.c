#include "symbols/label.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

static void label_release(struct refcount *object)
{
	free(container_of(object, struct label, refs));
}

void label_set(struct range_map *map, u64 start, u64 end, enum frame_kind kind, const char *name,
	       const char *dso)
{
	const size_t name_size = strnlen(name, SYMBOL_NAME_MAX);
	const size_t dso_size = strnlen(dso, SYMBOL_NAME_MAX);
	struct label *label = xcalloc(1, sizeof(*label) + name_size + dso_size + 2);

	label->refs = (struct refcount){ .owners = 1, .release = label_release };
	label->kind = kind;
	memcpy(label->name, name, name_size);
	label->dso = memcpy(label->name + name_size + 1, dso, dso_size);
	range_map_set(map, (struct range){ start, end, start, &label->refs });
	refcount_put(&label->refs);
}

void label_describe(const struct range *range, struct frame *frame)
{
	const struct label *label = label_of(range);

	frame->kind = label->kind;
	frame->symbol = *label->name ? label->name : NULL;
	frame->offset = frame->symbol ? frame->address - range->bias : 0;
	frame->dso = *label->dso ? label->dso : NULL;
}
