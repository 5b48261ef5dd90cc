/* Reading BPF maps while their programs run. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/table.h"
#include "base/error.h"

struct bpf_map;

/*
 * Appends every key. Unlike a batch look-up, which makes the kernel skip this CPU's probes for as
 * long as it takes, this hides none.
 */
int map_list_keys(const struct bpf_map *map, struct out *keys, struct error *err);

int map_read_failed(const struct bpf_map *map, struct error *err);

/* A writable mapping of an array's values, or NULL. */
void *map_share(const struct bpf_map *map, struct error *err);
void map_unshare(const struct bpf_map *map, void *values);

struct stored_stack {
	u32 depth;
	u64 frames[];
};

/* An entry of a stack-trace map, or NULL. `cache` keeps it, to be freed by table_free(, free). */
const struct stored_stack *map_stack(struct table *cache, const struct bpf_map *map, u32 index);
