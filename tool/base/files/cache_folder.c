#include "base/files/cache_folder.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"

#define NAME "bpftrace-lite"

/* sudo may keep the invoking user's variables, so accept only a folder that we own. */
static const char *own_folder(const char *variable)
{
	const char *path = secure_getenv(variable);
	struct stat status;

	if (!path || path[0] != '/' || stat(path, &status) || status.st_uid != geteuid())
		return NULL;
	return path;
}

char *cache_folder_path(void)
{
	const char *path = secure_getenv("BPFTRACE_LITE_CACHE");

	if (path)
		return *path ? xstrdup(path) : NULL;
	path = own_folder("XDG_CACHE_HOME");
	if (path)
		return xasprintf("%s/" NAME, path);
	if (geteuid() == 0)
		return xstrdup("/var/cache/" NAME);
	path = own_folder("HOME");
	return path ? xasprintf("%s/.cache/" NAME, path) : NULL;
}

/* The parent must be ours, or sticky like /tmp, so that root creates nothing in a user's home. */
static int make_folder(const char *path)
{
	AUTO_FREE char *head = xstrdup(path), *tail = xstrdup(path);
	AUTO_CLOSE int parent = open(dirname(head), O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (parent < 0 || fstat(parent, &status))
		return -1;
	if (status.st_uid != geteuid() && !(status.st_uid == 0 && status.st_mode & S_ISVTX)) {
		errno = EACCES;
		return -1;
	}
	return mkdirat(parent, basename(tail), 0700) && errno != EEXIST ? -1 : 0;
}

static int open_or_make(const char *path)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	AUTO_FREE char *parent = xstrdup(path);
	const int fd = open(path, flags);

	if (fd >= 0 || errno != ENOENT)
		return fd;
	if (make_folder(path) &&
	    (errno != ENOENT || make_folder(dirname(parent)) || make_folder(path)))
		return -1;
	return open(path, flags);
}

int cache_folder_open(struct error *err)
{
	AUTO_FREE char *path = cache_folder_path();
	AUTO_CLOSE int fd = path ? open_or_make(path) : -1;

	if (!path)
		return fail(err, "BPFTRACE_LITE_CACHE is empty, or this user has no home");
	if (fd < 0)
		return fail_errno(err, "cannot use %s", path);
	if (!is_private(fd))
		return fail(err, "another user can write to %s", path);
	return take_fd(&fd);
}
