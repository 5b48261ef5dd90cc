/* Whose a map is, and what the script's programs do with it. */
#pragma once

#include <stdbool.h>

struct bpf_map;
struct bpf_object;

/* Whether the script's author declared it: it is neither the header's nor a section of globals. */
bool map_is_users(const struct bpf_map *map);

/* After loading. Judges by the programs' instructions. */
bool programs_delete_from(const struct bpf_object *object, const struct bpf_map *map);
