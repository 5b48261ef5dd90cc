/*
 * For each object with CO-RE relocations libbpf reads all the kernel's types, and searches them for
 * each type that is relocated. That takes longer than the rest of a launch, so it gets an excerpt.
 */
#pragma once

#include "base/types.h"

struct relocations {
	/* The btf_custom_path to open it with, which lasts; NULL if it needs no types, or all. */
	const char *types_path;
	bool are_headers; /* all are of the types that our header declares for itself */
};

/* Of a compiled object. Thread-safe. */
struct relocations relocations_of(const void *image, size_t size);
