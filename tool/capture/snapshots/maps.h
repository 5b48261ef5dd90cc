/* Reading BPF maps while their programs run. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/table.h"
#include "base/error.h"

struct bpf_map;

/*
 * Appends every key. A batch lookup would be faster, but the kernel skips kprobe and tracepoint
 * programs on this CPU for as long as one runs.
 */
int map_list_keys(const struct bpf_map *map, struct out *keys, struct error *err);
int map_list_some_keys(const struct bpf_map *map, u64 most, struct out *keys, struct error *err);

/* How many values a look-up gives: one for each CPU in a per-CPU map. */
u32 map_value_copies(const struct bpf_map *map);

int map_read_failed(const struct bpf_map *map, struct error *err);

/* A writable mapping of an array's values, or NULL. */
void *map_mmap(const struct bpf_map *map, struct error *err);
void map_munmap(const struct bpf_map *map, void *values);

struct stored_stack {
	u32 depth;
	u64 frames[];
};

/* An entry of a stack-trace map, or NULL. It is kept in `cache`, which owns it. */
const struct stored_stack *map_stack(struct table *cache, const struct bpf_map *map, u32 index);
