/*
 * What a process has passed to fwrite() but not yet to the kernel. V8 and Python hold back up to
 * 2 MiB of their jitdump, for as long as they run, and the hottest functions are the last in it.
 * This reads glibc's buffer, and neither stops nor changes the process.
 */
#pragma once

#include "base/containers/out.h"

/* All zeroes knows nothing yet. */
struct stdio_buffer {
	bool has_searched;
	u64 streams; /* the address of glibc's list of streams, or 0 */
};

/*
 * Sets `bytes` to those that will go to the inode at the offset `*position`. `file` is our own
 * descriptor of it. Returns false if there are none, or if they changed while they were read.
 */
bool stdio_buffer_read(struct stdio_buffer *state, u32 pid, u64 inode, int file, u64 *position,
		       struct out *bytes);
