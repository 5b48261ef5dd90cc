/*
 * Mapped files, opened while their process lives and then held, so that a live run can read them
 * after they are deleted or their container has ended. Any thread may call these.
 */
#pragma once

#include "base/types.h"

/* Or a quarter of RLIMIT_NOFILE. Beyond that, the least recently used file is closed. */
#define HELD_FILES_MAX 1024

/* As the MMAP2 record gives them: on overlayfs and btrfs, stat() has another device. */
struct file_key {
	u32 major, minor;
	u64 inode;
};

struct mapped_file {
	struct file_key key;
	const char *path;
	u32 pid;
	u64 start, end;
};

/*
 * Opens the inode that was mapped, never another file at its path. Tries the held descriptor, then
 * the process, then the path, and holds what it finds. The caller closes the result, which is -1 if
 * the file is gone.
 */
int held_file_open(const struct mapped_file *file);
