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

static bool is_on(int fd, long magic)
{
	struct statfs system;

	return !fstatfs(fd, &system) && (u32)system.f_type == (u32)magic;
}

/* Overlayfs gives stat() a device of its own. */
static bool is_on_device(int fd, const struct stat *status, const struct file_key *key)
{
	return status->st_dev == makedev(key->major, key->minor) ||
	       is_on(fd, OVERLAYFS_SUPER_MAGIC);
}

bool file_is_in_other_subvolume(int fd, const struct file_key *key)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_dev != makedev(key->major, key->minor) &&
	       is_on(fd, BTRFS_SUPER_MAGIC);
}

static bool has_inode(int fd, const struct file_key *key, struct statx *status)
{
	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, status) &&
	       status->stx_ino == key->inode;
}

/* Never by the path in our own namespace, which may lead into a snapshot of the same subvolume. */
bool mapped_file_find_subvolume(struct mapped_file *file)
{
	AUTO_CLOSE int fd = -1;
	struct statx status;

	if (file->key.major || !file->key.inode || file->path[0] != '/')
		return false;
	fd = open(link_to(file).path, O_PATH | O_CLOEXEC);
	if (!has_inode(fd, &file->key, &status)) {
		guard_close(&fd);
		fd = open_in_process(file->pid, file->path, 0);
		if (!has_inode(fd, &file->key, &status))
			return false;
	}
	if (status.stx_dev_major || status.stx_dev_minor == file->key.minor ||
	    !is_on(fd, BTRFS_SUPER_MAGIC))
		return false;
	file->key.minor = status.stx_dev_minor;
	return true;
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
