#include "probes/user/binary.h"

#include <dirent.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/files/path_search.h"
#include "base/files/proc_maps.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "base/text/text.h"
#include "probes/user/dynamic.h"
#include "script/script.h"
#include "symbols/elf/process_files.h"

#define MAX_LIST_SIZE (256 << 20)
#define DELETED_MARK " (deleted)"

/* A search ends when `fd` is open. */
struct search {
	const char *name;
	const struct script_host *host;
	struct suggestions near;
	int fd;
	char *path;
};

u32 running_pid(const struct script_host *host)
{
	return host->pids.count && !host->pids_are_command ? host->pids.items[0] : 0;
}

static int user_file_open(const struct script_host *host, const char *path)
{
	if (running_pid(host) && *path == '/')
		return open_in_process(running_pid(host), path, 0);
	return open_regular(AT_FDCWD, path);
}

/* Whether the file's name is `stem`, or that of a library such as stem.so.6 or stem-2.31.so. */
static bool has_stem(const char *file, const char *stem)
{
	const char *rest = file + strlen(stem);

	if (!starts_with(file, stem))
		return false;
	if (!*rest || (*rest == '.' && strstr(stem, ".so")))
		return true;
	if (*rest == '-' && rest[1] >= '0' && rest[1] <= '9')
		rest = strstr(rest, ".so") ?: "";
	return starts_with(rest, ".so") && (!rest[3] || rest[3] == '.');
}

static bool is_wanted(struct search *search, const char *path)
{
	const char *file = basename(path);
	AUTO_FREE char *stem = NULL;

	if (search->fd >= 0)
		return false;
	if (has_stem(file, search->name) ||
	    (starts_with(file, "lib") && has_stem(file + 3, search->name)))
		return true;
	stem = xstrndup(file, (strstr(file, ".so") ?: file + strlen(file)) - file);
	suggest_offer(&search->near, stem);
	return false;
}

/* Takes the file unless it is a linker script, or a library for another architecture. */
static void accept_file(struct search *search, int fd, const char *path)
{
	if (fd >= 0 && !is_native_elf(fd))
		guard_close(&fd);
	if (fd < 0)
		return;
	search->fd = fd;
	search->path = xstrdup(path);
}

static void offer(struct search *search, const char *path)
{
	if (is_wanted(search, path))
		accept_file(search, user_file_open(search->host, path), path);
}

int open_mapping(u32 pid, const struct proc_mapping *mapping)
{
	AUTO_FREE char *link =
		xasprintf("/proc/%u/map_files/%llx-%llx", pid, mapping->start, mapping->end);

	return open_regular(AT_FDCWD, link);
}

static void search_mappings(struct search *search, u32 pid)
{
	AUTO(proc_maps_close) struct proc_maps maps = proc_maps_open(pid);

	for (struct proc_mapping mapping; proc_maps_next(&maps, &mapping);) {
		char *path = mapping.path, *deleted = strstr(path, DELETED_MARK);

		if (deleted)
			*deleted = '\0';
		if (*path != '/' || !is_wanted(search, path))
			continue;
		accept_file(search, open_mapping(pid, &mapping), path);
		offer(search, path);
	}
}

static void search_folder(struct search *search, const char *folder)
{
	DIR *listing = opendir(folder);

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, entry->d_name);

		if (strstr(entry->d_name, ".so"))
			offer(search, path);
	}
	closedir(listing);
}

/* `folders` is a list as in LD_LIBRARY_PATH, where $ORIGIN is the folder of `program`. */
static void search_folders(struct search *search, const char *folders, const char *program)
{
	AUTO_FREE char *copy = xstrdup(folders ?: "");
	AUTO_FREE char *origin = program ? realpath(program, NULL) : NULL;
	char *rest = copy;

	if (origin)
		*strrchr(origin, '/') = '\0';
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *expanded = NULL;

		if (origin && starts_with(folder, "$ORIGIN"))
			expanded = xasprintf("%s%s", origin, folder + strlen("$ORIGIN"));
		else if (origin && starts_with(folder, "${ORIGIN}"))
			expanded = xasprintf("%s%s", origin, folder + strlen("${ORIGIN}"));
		search_folder(search, expanded ?: folder);
	}
}

static void search_command(struct search *search, const char *program)
{
	AUTO_CLOSE int fd = open_regular(AT_FDCWD, program);
	AUTO_FREE char *rpath = elf_dynamic_string(fd, DT_RPATH);
	AUTO_FREE char *runpath = elf_dynamic_string(fd, DT_RUNPATH);

	offer(search, program);
	search_folders(search, rpath, program);
	search_folders(search, getenv("LD_LIBRARY_PATH"), program);
	search_folders(search, runpath, program);
}

/* Where the dynamic linker looks on a system without ld.so.cache, such as a minimal image. */
#define LOADER_FOLDERS "/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib"

/* It has a 48-byte header, then 24-byte entries that point into its strings. */
void loader_cache_each(struct out *file, void (*visit)(const char *path, void *context),
		       void *context)
{
	static const char magic[] = "glibc-ld.so.cache1.1";
	enum {
		HEADER_SIZE = 48,
		ENTRY_SIZE = 24,
		PATH_AT = 8
	};
	const char *cache = memmem(out_text(file), file->size, magic, strlen(magic));
	const size_t size = cache ? file->size - (cache - file->data) : 0;
	u32 count, path;

	if (size < HEADER_SIZE)
		return;
	memcpy(&count, cache + strlen(magic), sizeof(count));
	for (size_t i = 0; i < MIN(count, (size - HEADER_SIZE) / ENTRY_SIZE); i++) {
		memcpy(&path, cache + HEADER_SIZE + i * ENTRY_SIZE + PATH_AT, sizeof(path));
		if (path < size && strnlen(cache + path, PATH_MAX) < PATH_MAX)
			visit(cache + path, context);
	}
}

static void offer_library(const char *path, void *search)
{
	offer(search, path);
}

static void search_loader_cache(struct search *search)
{
	AUTO_CLOSE int fd = user_file_open(search->host, "/etc/ld.so.cache");
	AUTO(out_free) struct out file = { 0 };

	if (fd < 0 || read_fd(fd, MAX_LIST_SIZE, &file))
		search_folders(search, LOADER_FOLDERS, NULL);
	else
		loader_cache_each(&file, offer_library, search);
}

static bool offer_command(const char *path, void *context)
{
	struct search *search = context;

	offer(search, path);
	return search->fd >= 0;
}

static void search_commands(struct search *search)
{
	AUTO_FREE char *here = xasprintf("./%s", search->name);

	free(path_search(search->name, offer_command, search));
	offer(search, here);
}

static int find_by_name(const char *name, const struct script_host *host, char **path,
			struct error *err)
{
	struct search search = { .name = name, .host = host, .near.typed = name, .fd = -1 };

	if (running_pid(host))
		vec_for_each(pid, &host->pids)
			search_mappings(&search, *pid);
	else if (host->command_path)
		search_command(&search, host->command_path);
	/* `bash` is the command, even beside a libbash.so. */
	if (!starts_with(name, "lib"))
		search_commands(&search);
	search_loader_cache(&search);
	search_commands(&search);
	*path = search.path;
	if (search.fd >= 0)
		return search.fd;
	fail(err, "found no library or program named %s", name);
	err->code = ENOENT;
	suggest_hint(&search.near, err);
	return error_hint(err, "a path works for any file");
}

static int open_own_program(const struct script_host *host, char **path, struct error *err)
{
	AUTO_FREE char *link = xasprintf("/proc/%u/exe", running_pid(host));
	int fd;

	if (running_pid(host)) {
		char name[PATH_MAX];
		const ssize_t length = readlink(link, name, sizeof(name));

		*path = length > 0 ? xstrndup(name, length) : xstrdup(link);
	} else if (host->command_path) {
		*path = xstrdup(host->command_path);
	} else {
		fail(err, "the probe names no file, and the run has no program as its target");
		err->code = ENOENT;
		return error_hint(err, "write FILE:FUNCTION, or give -p PID or -- COMMAND");
	}
	fd = open_regular(AT_FDCWD, running_pid(host) ? link : *path);
	return fd < 0 ? fail_errno(err, "cannot open %s", *path) : fd;
}

static int open_path(const struct script_host *host, const char *path)
{
	/* A path through /proc already says whose view it is. */
	const int fd = starts_with(path, "/proc/") ? -1 : user_file_open(host, path);

	return fd < 0 ? open_regular(AT_FDCWD, path) : fd;
}

/* After an upgrade a process still runs the file that had this one's path. -1 if it does not. */
static int open_predecessor(u32 pid, int fd)
{
	AUTO(proc_maps_close) struct proc_maps maps = proc_maps_open(pid);
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
	AUTO_CLOSE int older = -1;
	char path[PATH_MAX];
	const ssize_t length = readlink(link, path, sizeof(path));

	for (struct proc_mapping mapping; length > 0 && proc_maps_next(&maps, &mapping);) {
		if (!(mapping.prot & PROT_EXEC) || strncmp(mapping.path, path, length) != 0)
			continue;
		if (!mapping.path[length])
			return -1;
		if (older < 0 && !strcmp(mapping.path + length, DELETED_MARK))
			older = open_mapping(pid, &mapping);
	}
	return take_fd(&older);
}

int user_binary_open(const char *name, const struct script_host *host, char **path,
		     struct error *err)
{
	int fd, older;

	if (!*name)
		return open_own_program(host, path, err);
	if (!strchr(name, '/'))
		return find_by_name(name, host, path, err);
	*path = xstrdup(name);
	fd = open_path(host, name);
	if (fd < 0 && errno == EINVAL)
		return fail(err, "%s is not a regular file", name);
	if (fd < 0)
		return fail_errno(err, "cannot open %s", name);
	older = running_pid(host) ? open_predecessor(running_pid(host), fd) : -1;
	if (older < 0)
		return fd;
	close(fd);
	return older;
}

static bool names_a_file(const struct script_host *host, const char *target, size_t length)
{
	AUTO_FREE char *name = xstrndup(target, length);
	AUTO_CLOSE int fd = open_path(host, name);

	return fd >= 0;
}

const char *user_target_split(const char *target, const struct script_host *host, char **file)
{
	const char *end = target + strlen(target), *colon = strchr(target, ':');

	/* Paths and names may both have colons. The longest start that is a file decides. */
	for (const char *at = end; colon && at > colon; at--) {
		if ((at == end || *at == ':') && names_a_file(host, target, at - target)) {
			*file = xstrndup(target, at - target);
			return at == end ? at : at + 1;
		}
	}
	/* No colon, or that of a C++ name: a function of the target's own program. */
	if (!colon || (colon[1] == ':' && colon != target)) {
		*file = xstrdup("");
		return target;
	}
	*file = xstrndup(target, colon - target);
	return colon + 1;
}
