/*
 * Mapped files, opened while their process lives and then held, so that a live run can read them
 * after they are deleted or their container has ended. Any thread may call these.
 */
#pragma once

#include "base/types.h"

/* Or a quarter of the limit on open files. Past it, the file used longest ago is let go. */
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
 * Opens the very file that was mapped, never another at its path: the held one, else through the
 * process, else by its path. It is held from then on. The caller closes the result; -1 if gone.
 */
int held_file_open(const struct mapped_file *file);
