/* object_load() on another thread, so that the kernel verifies two objects at once. */
#pragma once

#include "base/error.h"

struct bpf_object;
struct background_load;

/* The object belongs to that thread until background_load_finish(). */
struct background_load *background_load_start(struct bpf_object *object, const char *name);

/* Waits for the result, and frees `load`. */
int background_load_finish(struct background_load *load, struct error *err);
