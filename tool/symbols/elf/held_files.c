#include "symbols/elf/held_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/guard.h"
#include "symbols/elf/process_files.h"

static struct {
	pthread_mutex_t lock;
	u64 clock;
	size_t count;
	struct held_file {
		struct file_key key;
		u64 last_use;
		int fd;
	} files[HELD_FILES_MAX];
} held = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct held_file *find(const struct file_key *key)
{
	for (struct held_file *file = held.files; file < held.files + held.count; file++)
		if (file->key.inode == key->inode && file->key.major == key->major &&
		    file->key.minor == key->minor)
			return file;
	return NULL;
}

static size_t capacity(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return MIN(HELD_FILES_MAX, limit.rlim_cur / 4);
}

static struct held_file *make_room(void)
{
	struct held_file *oldest = held.files;

	if (!held.count || held.count < capacity())
		return &held.files[held.count++];
	for (struct held_file *file = held.files; file < held.files + held.count; file++)
		if (file->last_use < oldest->last_use)
			oldest = file;
	close(oldest->fd);
	return oldest;
}

/* Returns a duplicate of the held descriptor. If none is held yet, holds `fd`, unless -1. */
static int lend(const struct file_key *key, int *fd)
{
	struct held_file *file;
	int lent = -1;

	pthread_mutex_lock(&held.lock);
	file = find(key);
	if (!file && *fd >= 0) {
		file = make_room();
		*file = (struct held_file){ .key = *key, .fd = take_fd(fd) };
	}
	if (file) {
		file->last_use = ++held.clock;
		lent = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	}
	pthread_mutex_unlock(&held.lock);
	return lent;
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

static int open_afresh(const struct mapped_file *file)
{
	char link[96];
	int fd;

	snprintf(link, sizeof(link), "/proc/%u/map_files/%llx-%llx", file->pid, file->start,
		 file->end);
	fd = keep_if_same(open_in_host(link, 0), &file->key);
	if (fd < 0)
		fd = keep_if_same(open_in_process(file->pid, file->path, 0), &file->key);
	if (fd < 0)
		fd = keep_if_same(open_in_host(file->path, 0), &file->key);
	return fd;
}

int held_file_open(const struct mapped_file *file)
{
	AUTO_CLOSE int fd = -1;
	const int lent = lend(&file->key, &fd);

	if (lent >= 0)
		return lent;
	/* Outside the lock: a file system may be slow. */
	fd = open_afresh(file);
	return lend(&file->key, &fd);
}
