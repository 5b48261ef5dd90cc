/* The files of a run's dumps. Each appears whole or not at all, and only the newest stay. */
#pragma once

#include <sys/stat.h>

#include "base/containers/vec.h"
#include "base/error.h"

struct written_file {
	char *path;
	struct stat status;
};

/* Set the first two; the rest starts as zero. */
struct dump_files {
	const char *stem; /* each is STEM.TIMESTAMP */
	u32 most;
	VEC(struct written_file) written; /* the oldest first */
};

/* One that is being written. It has no name yet, or else a hidden one. */
struct new_file {
	int folder, fd;
	char *path, *hidden_name;
	u64 wall_ns; /* in its path */
};

#define NO_NEW_FILE ((struct new_file){ .folder = -1, .fd = -1 })

/* Whether a dump could be written now. Better to learn it at the start than after a day. */
int dump_files_check(const struct dump_files *files, struct error *err);

/* Call new_file_close() even after a failure. */
int dump_files_begin(const struct dump_files *files, struct new_file *file, struct error *err);

/* Gives the file its name, and then deletes the oldest if there are too many. */
int dump_files_publish(struct dump_files *files, struct new_file *file, struct error *err);

/* Deletes the file unless it was published. */
void new_file_close(struct new_file *file);

void dump_files_free(struct dump_files *files);
