/* The global variables of an object that is opened but not yet loaded. */
#pragma once

#include "base/containers/vec.h"

struct bpf_map;
struct bpf_object;

struct global {
	const char *name;
	u32 type; /* in the object's BTF */
	u32 size;
	void *value; /* the initial one, which may be changed until the object is loaded */
	struct bpf_map *section;
	u32 offset;	/* in the value of that map */
	bool is_option; /* const volatile, and not one of the header's own */
};

typedef VEC(struct global) global_list;

/* Appends them all. */
void globals_list(const struct bpf_object *object, global_list *globals);

/* The initial value, or NULL. `size` may be NULL. */
void *global_find(const struct bpf_object *object, const char *name, size_t *size);

/* False if the object has no global of this name and size. */
bool global_set(struct bpf_object *object, const char *name, const void *value, size_t size);
