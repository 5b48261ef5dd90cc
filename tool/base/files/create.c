#include "base/files/create.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/guard.h"

#define LINKS_MAX 40 /* as in the kernel */

/* A path being resolved one component at a time. */
struct walk {
	int dir;
	char *rest;
	u32 links;
	int flags;
	mode_t mode;
	const char *refusal;
};

static void walk_free(struct walk *walk)
{
	guard_close(&walk->dir);
	free(walk->rest);
}

static bool is_trusted(uid_t owner)
{
	const char *invoker = getenv("SUDO_UID");

	return !owner || owner == geteuid() || (invoker && owner == strtoul(invoker, NULL, 10));
}

static int walk_restart(struct walk *walk, char *path)
{
	free(walk->rest);
	walk->rest = path;
	if (walk->dir >= 0 && path[0] != '/')
		return 0;
	guard_close(&walk->dir);
	walk->dir = open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	return walk->dir < 0 ? -1 : 0;
}

static int follow(struct walk *walk, int link, const char *after)
{
	char target[PATH_MAX];
	const ssize_t size = readlinkat(link, "", target, sizeof(target));

	if (size < 0)
		return -1;
	if (++walk->links > LINKS_MAX) {
		errno = ELOOP;
		return -1;
	}
	return walk_restart(walk, xasprintf("%.*s%s", (int)size, target, after));
}

static int refuse(struct walk *walk, const char *why)
{
	walk->refusal = why;
	return -1;
}

/* Only the kernel can follow the links in /proc, such as the one behind /dev/stdout. */
static bool is_in_proc(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

/* Resolves the next component. If that is the last, opens it and sets *file. */
static int step(struct walk *walk, int *file)
{
	const char *start = walk->rest + strspn(walk->rest, "/");
	const char *after = strchrnul(start, '/');
	AUTO_FREE char *name = *start ? xstrndup(start, after - start) : xstrdup(".");
	AUTO_CLOSE int entry = openat(walk->dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	int flags = O_CLOEXEC | O_NOFOLLOW;
	struct stat status;

	if (entry >= 0 && !fstat(entry, &status) && S_ISLNK(status.st_mode)) {
		if (!is_trusted(status.st_uid))
			return refuse(walk, "it leads through another user's symbolic link");
		if (!is_in_proc(entry))
			return follow(walk, entry, after);
		flags &= ~O_NOFOLLOW;
	}
	if (!*after) {
		*file = openat(walk->dir, name, flags | walk->flags | O_CREAT | O_NOCTTY,
			       walk->mode);
		return *file < 0 ? -1 : 0;
	}
	guard_close(&entry);
	entry = walk->dir;
	walk->dir = openat(entry, name, flags | O_PATH | O_DIRECTORY);
	memmove(walk->rest, after, strlen(after) + 1);
	return walk->dir < 0 ? -1 : 0;
}

/* `path` is for messages. */
static int walk_to(const char *route, const char *path, int flags, mode_t mode, struct error *err)
{
	AUTO(walk_free) struct walk walk = { .dir = -1, .flags = flags, .mode = mode };
	int file = -1, result = walk_restart(&walk, xstrdup(route));

	while (!result && file < 0)
		result = step(&walk, &file);
	if (!result)
		return file;
	if (!walk.refusal)
		return fail_errno(err, "cannot write %s", path);
	fail(err, "will not write %s: %s", path, walk.refusal);
	return error_hint(err, "name the real path, or another one");
}

int open_for_output(const char *path, int flags, mode_t mode, struct error *err)
{
	return walk_to(path, path, flags, mode, err);
}

int open_output_folder(const char *path, struct error *err)
{
	AUTO_FREE char *folder = xasprintf("%.*s.", (int)(basename(path) - path), path);

	return walk_to(folder, path, O_PATH | O_DIRECTORY, 0, err);
}

static int copy_access(int from, int to)
{
	struct stat status;

	if (fstat(from, &status) || (fchown(to, status.st_uid, status.st_gid) && errno != EPERM))
		return -1;
	return fchmod(to, status.st_mode & ACCESSPERMS);
}

int replace_file_at(int folder, const char *name, const struct out *contents, int like)
{
	AUTO_FREE char *draft = NULL;
	AUTO_CLOSE int fd = -1;
	u64 unguessable = getpid();
	int cause;

	(void)!getrandom(&unguessable, sizeof(unguessable), GRND_NONBLOCK);
	draft = xasprintf(".bpftrace-lite.%llx", unguessable);
	fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, like < 0 ? 0666 : 0600);
	if (fd < 0)
		return -1;
	if ((like < 0 || !copy_access(like, fd)) &&
	    !write_all(fd, contents->data, contents->size) &&
	    !renameat(folder, draft, folder, name))
		return 0;
	cause = errno;
	unlinkat(folder, draft, 0);
	errno = cause;
	return -1;
}

bool is_same_file(const char *one, const char *other)
{
	struct stat first, second;

	return !stat(one, &first) && !stat(other, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino && !S_ISCHR(first.st_mode);
}

bool is_standard_output(const char *path)
{
	struct stat file, standard;

	if (!strcmp(path, "-"))
		return true;
	/* Any number of outputs can share a device such as /dev/null. */
	return !stat(path, &file) && !fstat(STDOUT_FILENO, &standard) &&
	       file.st_dev == standard.st_dev && file.st_ino == standard.st_ino &&
	       (!S_ISCHR(file.st_mode) || isatty(STDOUT_FILENO));
}
