/* How many entries a script's maps get: --map-size, and defaults for those that give no size. */
#pragma once

#include "base/containers/vec.h"
#include "base/error.h"

struct bpf_map;
struct bpf_object;

#define DEFAULT_STACKS 16384

/* Reads [NAME=]ENTRIES. The caller frees *name, which is NULL without one. */
int map_size_parse(const char *option, char **name, u32 *entries, struct error *err);

/* The size given for this name, else the one given for all, else `fallback`. */
u32 map_size_chosen(const string_list *options, const char *name, u32 fallback);

/* Room for as many frames as the kernel allows. */
u32 stack_map_value_size(void);

/* Whether the script itself declares it: it is neither the header's nor a section of globals. */
bool map_is_users(const struct bpf_map *map);

/* Sizes those of the script's own maps that an option names, or that have no size. */
void map_sizes_apply(struct bpf_object *object, const string_list *options, u32 cpu_slots);
