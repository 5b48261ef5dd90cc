#include "base/files/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/guard.h"

#define SETTING_MAX (1 << 20)
#define READ_SIZE 4096

int read_fd(int fd, size_t limit, struct out *out)
{
	const size_t start = out->size;
	struct stat status;

	if (!fstat(fd, &status) && (size_t)status.st_size <= limit)
		out_reserve(out, status.st_size + READ_SIZE);
	for (;;) {
		char *at = out_reserve(out, READ_SIZE);
		const ssize_t got = read(fd, at, out->capacity - out->size - 1);

		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return -1;
		out->size += MAX(got, 0);
		if (out->size - start > limit) {
			errno = EFBIG;
			return -1;
		}
	}
}

int read_file(int dir, const char *path, size_t limit, struct out *out)
{
	AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -1 : read_fd(fd, limit, out);
}

char *read_setting(const char *path_format, ...)
{
	struct out text = {};
	char path[PATH_MAX];
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	if (read_file(AT_FDCWD, path, SETTING_MAX, &text)) {
		out_free(&text);
		return NULL;
	}
	if (text.size && text.data[text.size - 1] == '\n')
		text.size--;
	out_text(&text);
	return text.data;
}

s64 read_number(const char *path, s64 fallback)
{
	AUTO_FREE char *text = read_setting("%s", path);
	char *end;
	s64 value;

	if (!text)
		return fallback;
	value = strtoll(text, &end, 10);
	return end == text ? fallback : value;
}

u32 status_number(const char *status, const char *title)
{
	const char *line = strstr(status, title);
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;

	return tab ? strtoul(tab, NULL, 10) : 0;
}

int open_regular(int dir, const char *path)
{
	/* Opening a device can have effects, so look first, and then open what was looked at. */
	AUTO_CLOSE int handle = openat(dir, path, O_PATH | O_CLOEXEC);
	struct stat status;
	char link[64];

	if (handle < 0 || fstat(handle, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
		return -1;
	}
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool is_private(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}
