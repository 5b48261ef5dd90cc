#include "symbols/label.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

static void label_release(struct refcount *object)
{
	free(container_of(object, struct label, refs));
}

static struct refcount *set(struct range_map *map, const struct code_name *name, size_t name_size,
			    enum frame_kind kind, const char *dso)
{
	const size_t dso_size = strnlen(dso, SYMBOL_NAME_MAX);
	struct label *label;

	if (name->start >= name->end)
		return NULL;
	label = xcalloc(1, sizeof(*label) + name_size + dso_size + 2);
	label->refs = (struct refcount){ .owners = 1, .release = label_release };
	label->kind = kind;
	memcpy(label->name, name->name, name_size);
	label->dso = memcpy(label->name + name_size + 1, dso, dso_size);
	range_map_set(map, (struct range){ name->start, name->end, name->origin, &label->refs, 0 });
	label->refs.owners--; /* the map keeps it */
	return &label->refs;
}

void label_set(struct range_map *map, u64 start, u64 end, enum frame_kind kind, const char *name,
	       const char *dso)
{
	set(map, &(struct code_name){ start, end, start, name }, strnlen(name, SYMBOL_NAME_MAX),
	    kind, dso);
}

struct refcount *label_put(struct range_map *map, const struct code_name *name)
{
	return *name->name ? set(map, name, strlen(name->name), FRAME_USER, "") : NULL;
}

bool label_find(const struct range_map *map, u64 address, struct code_name *found)
{
	const struct range *range = range_map_find(map, address);

	if (!range || !*label_of(range)->name)
		return false;
	*found = (struct code_name){ range->start, range->end, range->bias, label_of(range)->name };
	return true;
}

void label_describe(const struct range *range, struct frame *frame)
{
	const struct label *label = label_of(range);

	frame->kind = label->kind;
	frame->symbol = *label->name ? label->name : NULL;
	frame->offset = frame->symbol ? frame->address - range->bias : 0;
	frame->dso = *label->dso ? label->dso : NULL;
}
