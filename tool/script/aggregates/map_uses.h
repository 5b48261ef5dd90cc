/* What a loaded object's programs do with a map, as their instructions show. */
#pragma once

#include <stdbool.h>

struct bpf_map;
struct bpf_object;

bool programs_delete_from(const struct bpf_object *object, const struct bpf_map *map);
