/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#pragma once

#include <sys/types.h>

#include "symbols/elf/locate.h"
#include "symbols/label.h"

#define JIT_MAP_MAX (1ULL << 30)

struct jit_map {
	u32 pid;
	struct range_map labels;
	u32 inner_pid; /* in the process's own namespace; 0 if we never saw the process */
	uid_t owner;
	bool refused;
	u64 inode, read_size;
	u64 read_at; /* when the file was last looked at */
};

/* The PID in "/tmp/perf-PID.map"; 0 for any other path. */
u32 jit_map_pid(const char *path);

void jit_map_start(struct jit_map *map, const struct file_sources *sources, u32 pid);

/* A live run reads what was added to the file before `time`; a later line replaces an earlier. */
const struct range *jit_map_find(struct jit_map *map, const struct file_sources *sources, u64 time,
				 u64 address);

void jit_map_free(struct jit_map *map);
