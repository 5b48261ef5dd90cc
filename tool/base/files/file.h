/* Reading files. These return -1 or NULL with errno set, and the caller words the error. */
#pragma once

#include "base/containers/out.h"

/* Appends the contents to `out`; EFBIG past `limit` bytes. */
int read_fd(int fd, size_t limit, struct out *out);
int read_file(int dir, const char *path, size_t limit, struct out *out);

/* A small file of /proc or /sys, without its final newline. The caller frees it. */
PRINTF_LIKE(1) char *read_setting(const char *path_format, ...);

/* A file that holds one number, or `fallback`. */
s64 read_number(const char *path, s64 fallback);

/* The last number on the line of a /proc/PID/status that starts with `title`: "\nUid:". Else 0. */
u32 status_number(const char *status, const char *title);

/* Opens for reading only a regular file: a FIFO or a device is never opened (EINVAL). */
int open_regular(int dir, const char *path);

/* Whether the file is ours, and writable by nobody else. */
bool is_private(int fd);
