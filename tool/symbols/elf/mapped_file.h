/* Opening the file behind a mapping of a running process. Any thread may call these. */
#pragma once

#include "base/types.h"

/*
 * As the MMAP2 record gives them; on overlayfs, stat() has another device. The subvolumes of a
 * btrfs share that device and reuse inode numbers, so there the device is the subvolume's, as in
 * stat().
 */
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

/* If the file is on btrfs and its process can still show it, sets the key's device. */
bool mapped_file_find_subvolume(struct mapped_file *file);

/* Whether `fd` is on btrfs, and not in the key's subvolume. */
bool file_is_in_other_subvolume(int fd, const struct file_key *key);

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
