/* The build ids of mapped files, as records: one for each file, and another when it has changed. */
#pragma once

#include "base/containers/intern.h"
#include "base/containers/out.h"
#include "records/stream/layouts.h"

struct file_details {
	struct intern known; /* by device and inode; the value sums up the file's status */
};

/* Holds the file, and appends a record at `time` if need be. Returns false if the file is gone. */
bool file_details_add(struct file_details *details, const struct mmap2_body *mapping,
		      const char *path, u64 time, struct out *records);
void file_details_free(struct file_details *details);
