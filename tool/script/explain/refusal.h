/* Explaining why an object did not load: the source line, what is wrong, and the usual fix. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

struct bpf_object;

/* Also reads libbpf's log and errno. `image` is the object's file, or NULL. Returns -1. */
int refusal_explain(const struct bpf_object *object, const char *name, const struct out *image,
		    const char *verifier_text, struct error *err);
