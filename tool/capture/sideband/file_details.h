/* The build ids of mapped files, as records: one for each file, and another when it has changed. */
#pragma once

#include "base/containers/intern.h"
#include "base/containers/out.h"
#include "records/stream/layouts.h"

struct file_details {
	struct intern inodes; /* the value is 1 + an index in `files` */
	VEC(struct known_file) files;
};

/*
 * Hands the file to held_files.c, and appends a record at `time` if need be; 0 is for a mapping
 * from before the run. Returns false if what was mapped is gone.
 */
bool file_details_add(struct file_details *details, const struct mmap2_body *mapping,
		      const char *path, u64 time, struct out *records);

/* If the file is on btrfs, gives `mapping` the device of its subvolume, and returns true. */
bool file_details_find_subvolume(struct mmap2_body *mapping, const char *path);

/* For a mapping from before the run, when there are too many to open now. It gets no record. */
void file_details_only_hold(struct file_details *details, const struct mmap2_body *mapping,
			    const char *path);

void file_details_free(struct file_details *details);
