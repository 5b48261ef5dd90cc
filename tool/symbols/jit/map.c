#include "symbols/jit/map.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/containers/intern.h"
#include "base/guard.h"
#include "base/text/notice_once.h"
#include "symbols/elf/process_files.h"

#define BLOCK_SIZE (64 << 10)
#define LAST_LINES_SIZE 256

/* A process's start is known only to the second, and the clock may have been adjusted since. */
#define START_SLACK_SECONDS 10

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

static int open_map(u32 pid, const struct jit_process *process, const struct file_sources *sources)
{
	char path[PATH_MAX];
	int fd = -1;

	if (process->inner_pid) {
		snprintf(path, sizeof(path), "/tmp/perf-%u.map", process->inner_pid);
		fd = open_in_process(pid, path, O_NOFOLLOW);
	}
	if (fd >= 0)
		return fd;
	snprintf(path, sizeof(path), "%s/tmp/perf-%u.map", sources->symfs ?: "", pid);
	return open_in_host(path, O_NOFOLLOW);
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

static u64 hash_before(int fd, u64 end)
{
	char bytes[LAST_LINES_SIZE];
	const size_t size = MIN(end, sizeof(bytes));
	const ssize_t got = pread(fd, bytes, size, (off_t)(end - size));

	return hash_bytes(bytes, MAX(got, 0));
}

static void read_lines(struct jit_map *map, int fd, u64 size, bool may_grow)
{
	char block[BLOCK_SIZE + 1];

	for (size_t used = 1; used && map->read_size < size;) {
		const ssize_t got = pread(fd, block, BLOCK_SIZE, (off_t)map->read_size);

		if (got <= 0)
			return;
		used = add_lines(map, block, got, !may_grow && got < BLOCK_SIZE);
		map->read_size += used;
	}
}

void jit_map_read(struct jit_map *map, u32 pid, const struct jit_process *process,
		  const struct file_sources *sources)
{
	AUTO_CLOSE int fd = map->refused ? -1 : open_map(pid, process, sources);
	struct stat status;
	const char *reason;

	if (fd < 0 || fstat(fd, &status))
		return;
	/* Runtimes leave their maps behind, and pids are used again. */
	if (sources->live && status.st_mtime < process->started - START_SLACK_SECONDS)
		return;
	map->was_found = true;
	reason = jit_process_distrusts(process, sources, &status);
	if (reason) {
		map->refused = true;
		notice_once("not using /tmp/perf-%u.map: %s", pid, reason);
		return;
	}
	/* The JVM writes its map afresh each time. */
	if (status.st_ino != map->inode || hash_before(fd, map->read_size) != map->last_lines)
		map->read_size = 0;
	map->inode = status.st_ino;
	read_lines(map, fd, status.st_size, sources->live);
	map->last_lines = hash_before(fd, map->read_size);
}

void jit_map_free(struct jit_map *map)
{
	range_map_free(&map->labels);
}
