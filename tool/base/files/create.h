/*
 * Opening a path for output. Root may be writing into a folder that others can write too, so a
 * symbolic link anywhere in the path is followed only if it is ours, root's, or the sudo user's.
 */
#pragma once

#include <sys/types.h>

#include "base/containers/out.h"
#include "base/error.h"

/* Creates the file if it is missing, and does not truncate it. `flags` holds the access mode. */
int open_for_output(const char *path, int flags, mode_t mode, struct error *err);

/* The folder that `path` is in, for openat() with its basename(). */
int open_output_folder(const char *path, struct error *err);

/*
 * The old file stays until the new one is whole, and a link in its place is not followed. The new
 * one gets the owner and mode of the file `like`, unless that is -1. Returns -1 with errno set.
 */
int replace_file_at(int folder, const char *name, const struct out *contents, int like);

/* Whether both exist and are one file. A device such as /dev/null does not count. */
bool is_same_file(const char *one, const char *other);

/* True for "-", and for any path to the pipe, file or terminal that standard output is open on. */
bool is_standard_output(const char *path);
