#include "symbols/jit_map.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "symbols/elf/process_files.h"

#define BLOCK_SIZE (64 << 10)

static void look_at_process(struct jit_map *map)
{
	AUTO_FREE char *status = read_setting("/proc/%u/status", map->pid);

	if (!status)
		return;
	map->owner = status_number(status, "\nUid:");
	map->inner_pid = status_number(status, "\nNSpid:");
	if (!map->inner_pid)
		map->inner_pid = map->pid;
}

u32 jit_map_pid(const char *path)
{
	static const char prefix[] = "/tmp/perf-";
	char *end;
	u32 pid;

	if (strncmp(path, prefix, strlen(prefix)) != 0)
		return 0;
	pid = strtoul(path + strlen(prefix), &end, 10);
	return strcmp(end, ".map") ? 0 : pid;
}

void jit_map_start(struct jit_map *map, const struct file_sources *sources, u32 pid)
{
	*map = (struct jit_map){ .pid = pid };
	/* Look now: the process may have exited by the time its stacks are printed. */
	if (sources->live && !sources->symfs)
		look_at_process(map);
}

static int open_map(struct jit_map *map, const struct file_sources *sources)
{
	char path[PATH_MAX];
	int fd = -1;

	if (!sources->symfs && !map->inner_pid)
		look_at_process(map);
	if (map->inner_pid) {
		snprintf(path, sizeof(path), "/tmp/perf-%u.map", map->inner_pid);
		fd = open_in_process(map->pid, path, O_NOFOLLOW);
	}
	if (fd >= 0)
		return fd;
	snprintf(path, sizeof(path), "%s/tmp/perf-%u.map", sources->symfs ? sources->symfs : "",
		 map->pid);
	return open_in_host(path, O_NOFOLLOW);
}

/* Anyone can make a file in /tmp, or a hard link there. Returns why not, or NULL. */
static const char *distrust(const struct jit_map *map, const struct file_sources *sources,
			    const struct stat *status)
{
	if (!sources->symfs && status->st_uid && status->st_uid != geteuid() &&
	    status->st_uid != map->owner)
		return "it belongs to neither you nor the running process; chown it if you trust "
		       "it";
	if (status->st_mode & S_IWOTH)
		return "anyone can write to it";
	if (status->st_nlink > 1)
		return "it has another name, so anyone may have linked it there";
	return (u64)status->st_size > JIT_MAP_MAX ? "it is larger than 1 GiB" : NULL;
}

/* START SIZE NAME, in hexadecimal with or without 0x. */
static void add_line(struct jit_map *map, char *line)
{
	char *size_text, *name;
	const u64 start = strtoull(line, &size_text, 16);
	const u64 size = strtoull(size_text, &name, 16);

	if (size_text == line || name == size_text || (*name != ' ' && *name != '\t'))
		return;
	name[strcspn(name, "\r")] = '\0';
	label_set(&map->labels, start, start + size, FRAME_USER, name + 1, "");
}

/* Returns how much was used. A line without its end is still being written, unless `is_last`. */
static size_t add_lines(struct jit_map *map, char *text, size_t size, bool is_last)
{
	char *line = text;

	text[size] = '\0';
	for (char *end; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
		*end = '\0';
		add_line(map, line);
	}
	if (!is_last && (line != text || size < BLOCK_SIZE))
		return line - text;
	add_line(map, line);
	return size;
}

static void read_more(struct jit_map *map, const struct file_sources *sources)
{
	AUTO_CLOSE int fd = open_map(map, sources);
	char block[BLOCK_SIZE + 1];
	struct stat status;
	const char *reason;

	if (fd < 0 || fstat(fd, &status))
		return;
	reason = distrust(map, sources, &status);
	if (reason) {
		map->refused = true;
		notice("not using /tmp/perf-%u.map: %s", map->pid, reason);
		return;
	}
	if (status.st_ino != map->inode || (u64)status.st_size < map->read_size)
		map->read_size = 0;
	map->inode = status.st_ino;
	for (size_t used = 1; used && map->read_size < (u64)status.st_size;) {
		const ssize_t got = pread(fd, block, BLOCK_SIZE, (off_t)map->read_size);

		if (got <= 0)
			return;
		used = add_lines(map, block, got, !sources->live && got < BLOCK_SIZE);
		map->read_size += used;
	}
}

const struct range *jit_map_find(struct jit_map *map, const struct file_sources *sources, u64 time,
				 u64 address)
{
	if (!map->refused && (!map->read_at || (sources->live && time >= map->read_at))) {
		const u64 now = monotonic_ns();

		map->read_at = MAX(now, time + 1);
		read_more(map, sources);
	}
	return range_map_find(&map->labels, address);
}

void jit_map_free(struct jit_map *map)
{
	range_map_free(&map->labels);
}
