/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. All zeroes has read none. */
#pragma once

#include "symbols/jit/process.h"
#include "symbols/label.h"

struct jit_map {
	struct range_map labels;
	bool was_found, refused;
	u64 inode, read_size;
	u64 last_lines; /* a hash of the bytes just before read_size */
};

/* The PID in "/tmp/perf-PID.map"; 0 for any other path. */
u32 jit_map_pid(const char *path);

/* Reads what was added to the file. A later line replaces an earlier one. */
void jit_map_read(struct jit_map *map, u32 pid, const struct jit_process *process,
		  const struct file_sources *sources);

void jit_map_free(struct jit_map *map);
