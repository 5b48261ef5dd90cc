#include "capture/flight/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files/create.h"
#include "base/guard.h"
#include "perfdata/write/destination.h"

#define NS_PER_STAMP (10 * NS_PER_MS)

/* How many later stamps are tried if a name is taken. */
#define STAMP_TRIES 1000

/* As `perf record --switch-output` does: local time, to a hundredth of a second. */
static char *stamped(const char *stem, u64 wall_ns)
{
	const time_t seconds = wall_ns / NS_PER_SECOND;
	char stamp[32] = "";
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(stamp, sizeof(stamp), "%Y%m%d%H%M%S", &local);
	return xasprintf("%s.%s%02llu", stem, stamp, wall_ns % NS_PER_SECOND / NS_PER_STAMP);
}

static char *link_to(int fd)
{
	return xasprintf("/proc/self/fd/%d", fd);
}

/* Such a file vanishes if we are killed. NFS has none, and naming one takes our own /proc. */
static bool open_unnamed(struct new_file *file)
{
	AUTO_FREE char *link = NULL;

	file->fd = openat(file->folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, RECORDING_MODE);
	link = link_to(file->fd);
	if (access(link, F_OK))
		guard_close(&file->fd);
	return file->fd >= 0;
}

static int name_unnamed(struct new_file *file)
{
	AUTO_FREE char *link = link_to(file->fd);

	return linkat(AT_FDCWD, link, file->folder, basename(file->path), AT_SYMLINK_FOLLOW);
}

static void discard(struct new_file *file)
{
	if (file->hidden_name)
		unlinkat(file->folder, file->hidden_name, 0);
	free(TAKE(file->hidden_name));
	guard_close(&file->fd);
}

/* Whoever has the hidden name may take the real one, so two runs cannot both do so. */
static int open_hidden(struct new_file *file)
{
	AUTO_FREE char *hidden = xasprintf(".%s.part", basename(file->path));
	struct stat status;

	file->fd = openat(file->folder, hidden, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			  RECORDING_MODE);
	if (file->fd < 0)
		return -1;
	file->hidden_name = TAKE(hidden);
	if (fstatat(file->folder, basename(file->path), &status, AT_SYMLINK_NOFOLLOW))
		return 0;
	discard(file);
	errno = EEXIST;
	return -1;
}

/* Moves the file's stamp on for as long as `take` finds its name taken. */
static int take_name(const struct dump_files *files, struct new_file *file,
		     int (*take)(struct new_file *file))
{
	for (u32 attempt = 0; take(file); attempt++) {
		if (errno != EEXIST || attempt == STAMP_TRIES)
			return -1;
		free(file->path);
		file->path = stamped(files->stem, file->wall_ns += NS_PER_STAMP);
	}
	return 0;
}

int dump_files_begin(const struct dump_files *files, struct new_file *file, struct error *err)
{
	struct timespec wall;
	struct stat status;

	file->folder = open_output_folder(files->stem, err);
	if (file->folder < 0)
		return -1;
	clock_gettime(CLOCK_REALTIME, &wall);
	file->wall_ns = nanoseconds_of(&wall);
	file->path = stamped(files->stem, file->wall_ns);
	/* An unnamed file would not show until too late that the name is too long. */
	if ((fstatat(file->folder, basename(file->path), &status, AT_SYMLINK_NOFOLLOW) &&
	     errno != ENOENT) ||
	    (!open_unnamed(file) && take_name(files, file, open_hidden)))
		return fail_errno(err, "cannot write %s", file->path);
	return 0;
}

int dump_files_check(const struct dump_files *files, struct error *err)
{
	AUTO(new_file_close) struct new_file file = NO_NEW_FILE;

	/* Room may have been made by the time that it is needed. */
	return dump_files_begin(files, &file, err) && err->code != ENOSPC && err->code != EDQUOT ?
		       -1 :
		       0;
}

/* An inode's number is used again once its file is gone. */
static bool is_untouched(const struct stat *then, const struct stat *now)
{
	return then->st_dev == now->st_dev && then->st_ino == now->st_ino &&
	       then->st_size == now->st_size &&
	       nanoseconds_of(&then->st_mtim) == nanoseconds_of(&now->st_mtim);
}

static void delete_oldest(struct dump_files *files, int folder)
{
	struct written_file *oldest = files->written.items;
	const char *name = basename(oldest->path);
	struct stat status;

	if (!fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) &&
	    is_untouched(&oldest->status, &status) && unlinkat(folder, name, 0))
		notice("cannot delete %s: %s", oldest->path, strerror(errno));
	free(oldest->path);
	memmove(oldest, oldest + 1, --files->written.count * sizeof(*oldest));
}

/* The dump is whole whether or not this works: only its name might not outlast a crash. */
static void sync_folder(int folder)
{
	AUTO_CLOSE int fd = openat(folder, ".", O_RDONLY | O_CLOEXEC);

	fsync(fd);
}

int dump_files_publish(struct dump_files *files, struct new_file *file, struct error *err)
{
	struct stat status;

	/* What triggered the dump may be about to take the machine down. */
	if (fdatasync(file->fd) || fstat(file->fd, &status) ||
	    (file->hidden_name ?
		     renameat(file->folder, file->hidden_name, file->folder, basename(file->path)) :
		     take_name(files, file, name_unnamed)))
		return fail_errno(err, "cannot write %s", file->path);
	free(TAKE(file->hidden_name));
	sync_folder(file->folder);
	vec_push(&files->written, (struct written_file){ xstrdup(file->path), status });
	if (files->written.count > files->most)
		delete_oldest(files, file->folder);
	return 0;
}

void new_file_close(struct new_file *file)
{
	discard(file);
	free(TAKE(file->path));
	guard_close(&file->folder);
}

void dump_files_free(struct dump_files *files)
{
	vec_for_each(file, &files->written)
		free(file->path);
	vec_free(&files->written);
}
