/*
 * For each object with CO-RE relocations libbpf reads all the kernel's types, and searches them for
 * each type that is relocated. That takes longer than the rest of a launch, so it gets an excerpt.
 */
#pragma once

#include <stddef.h>

/*
 * The btf_custom_path to open the object with, which lasts as long as the process. NULL if it needs
 * no types, or all. Thread-safe.
 */
const char *relocation_types_path(const void *image, size_t size);
