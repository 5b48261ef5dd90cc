/* Opening the file behind a mapping of a running process. Any thread may call these. */
#pragma once

#include "base/types.h"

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

/* Through the process, else by the path, and only if it is still that inode. -1 if it is gone. */
int mapped_file_open(const struct mapped_file *file);

/* By the path in our own mount namespace, with the same check. */
int mapped_file_open_in_host(const struct mapped_file *file);

/* The id of the mount that the mapping keeps busy; 0 once it is gone, or without CAP_SYS_ADMIN. */
u64 mapped_file_mount(const struct mapped_file *file);

static inline bool mapped_file_is_in_use(const struct mapped_file *file)
{
	return mapped_file_mount(file);
}
