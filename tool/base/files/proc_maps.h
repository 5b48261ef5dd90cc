/* Reading /proc/PID/maps. */
#pragma once

#include <stdio.h>

#include "base/types.h"

struct proc_mapping {
	u64 start, end, offset, inode;
	u32 major, minor;
	u32 prot, flags; /* PROT_*, and MAP_SHARED or MAP_PRIVATE */
	char *path;	 /* "" if anonymous, and may end in " (deleted)"; valid until the next */
};

struct proc_maps {
	FILE *file;
	char *line;
	size_t capacity;
};

/* A process that has exited, or that we may not inspect, has no mappings. */
struct proc_maps proc_maps_open(u32 pid);
bool proc_maps_next(struct proc_maps *maps, struct proc_mapping *mapping);
void proc_maps_close(struct proc_maps *maps);
