/* Runs clang. Its headers, input and output are memfds, so it needs no writable file system. */
#pragma once

#include <sys/types.h>

#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "base/error.h"

struct clang_file {
	char *name; /* below HEADER_ROOT */
	int fd;
};

struct clang {
	char *path;
	VEC(char *) arguments; /* common to all runs */
	VEC(struct clang_file) files;
};

/* $CLANG, else clang, else the newest clang-NN on PATH. The caller frees the path. */
char *clang_find(struct error *err);

PRINTF_LIKE(2) void clang_add_argument(struct clang *clang, const char *format, ...);

/* Makes a header appear below HEADER_ROOT, or replaces it. */
int clang_add_file(struct clang *clang, const char *name, const void *text, size_t size,
		   struct error *err);

/* One clang process. All zeroes until it is started. */
struct clang_run {
	const char *path;
	pid_t pid;
	int gate, output, messages;
};

/*
 * `stage` is -E or -c. Clang is slow to start, so call this early: it waits for clang_finish()
 * before it reads any header, and until then clang_add_file() can replace their contents.
 */
int clang_start(const struct clang *clang, const char *stage, const struct out *input,
		struct clang_run *run, struct error *err);

/* Returns 0, 1 if clang found errors, or -1 if it could not be run or crashed. */
int clang_finish(struct clang_run *run, struct out *output, struct out *messages,
		 struct error *err);

/* Kills clang if it is still running. */
void clang_run_free(struct clang_run *run);

void clang_free(struct clang *clang);
