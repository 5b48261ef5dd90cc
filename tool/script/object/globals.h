/* An index of an object's global variables, built once when it is opened. */
#pragma once

#include "base/containers/vec.h"
#include "base/text/text.h"
#include "bpftrace-lite/names_abi.h"

struct bpf_map;
struct bpf_object;

struct global {
	const char *name; /* of a function's static variable: FUNCTION.NAME */
	u32 type;	  /* in the object's BTF */
	u32 size;
	void *value; /* the initial value; it may be read and changed until the object is loaded */
	struct bpf_map *section;
	u32 offset;	/* in the value of that map */
	bool is_option; /* const volatile, and the script's own: --set can change it */
};

typedef VEC(struct global) global_list;

void globals_index(const struct bpf_object *object, global_list *globals);

/* The initial value, or NULL. `size` may be NULL. */
void *global_find(const global_list *globals, const char *name, size_t *size);

/* Does nothing if there is no global of this name and size. */
void global_set(const global_list *globals, const char *name, const void *value, size_t size);

/* Whether it is a variable of the script's own, at file scope and not const. */
bool global_can_change(const struct global *global);

/* Whether a variable, map or type comes from our headers rather than from the script's author. */
static inline bool name_is_ours(const char *name)
{
	return starts_with(name, BTL_PREFIX);
}
