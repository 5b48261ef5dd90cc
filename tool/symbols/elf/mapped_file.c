#include "symbols/elf/mapped_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/guard.h"
#include "symbols/elf/process_files.h"

struct proc_link {
	char path[96];
};

static struct proc_link link_to(const struct mapped_file *file)
{
	struct proc_link link;

	snprintf(link.path, sizeof(link.path), "/proc/%u/map_files/%llx-%llx", file->pid,
		 file->start, file->end);
	return link;
}

/* Overlayfs and btrfs give stat() a device of their own. */
static bool is_on_device(int fd, const struct stat *status, const struct file_key *key)
{
	struct statfs system;

	return status->st_dev == makedev(key->major, key->minor) ||
	       (!fstatfs(fd, &system) &&
		(system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC));
}

static int keep_if_same(int fd, const struct file_key *key)
{
	struct stat status;

	if (fd >= 0 &&
	    (fstat(fd, &status) || status.st_ino != key->inode || !is_on_device(fd, &status, key)))
		guard_close(&fd);
	return fd;
}

int mapped_file_open_in_host(const struct mapped_file *file)
{
	return keep_if_same(open_in_host(file->path, 0), &file->key);
}

int mapped_file_open(const struct mapped_file *file)
{
	const struct proc_link link = link_to(file);
	int fd = keep_if_same(open_in_host(link.path, 0), &file->key);

	if (fd < 0)
		fd = keep_if_same(open_in_process(file->pid, file->path, 0), &file->key);
	return fd < 0 ? mapped_file_open_in_host(file) : fd;
}

u64 mapped_file_mount(const struct mapped_file *file)
{
	const struct proc_link link = link_to(file);
	struct statx status;

	if (statx(AT_FDCWD, link.path, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status))
		return 0;
	return status.stx_ino == file->key.inode ? status.stx_mnt_id : 0;
}
