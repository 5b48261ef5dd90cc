/* Running clang. All that it is given and gives back lies in memory: no disk need be writable. */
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
	VEC(char *) arguments; /* those of every run */
	VEC(struct clang_file) files;
};

/* $CLANG, else clang, else the newest clang-NN on PATH. The caller frees the path. */
char *clang_find(struct error *err);

PRINTF_LIKE(2) void clang_add_argument(struct clang *clang, const char *format, ...);

/* Makes a header appear below HEADER_ROOT, or replaces it. */
int clang_add_file(struct clang *clang, const char *name, const void *text, size_t size,
		   struct error *err);

/* One run of clang. Zeroes stand for one that has not started. */
struct clang_run {
	const char *path;
	pid_t pid;
	int gate, output, messages;
};

/*
 * `stage` is -E or -c. Clang spends long on starting, so it can be started early: it reads no
 * header before clang_finish(), and until then those already added may be replaced.
 */
int clang_start(const struct clang *clang, const char *stage, const struct out *input,
		struct clang_run *run, struct error *err);

/* Returns 0, 1 if clang found errors, or -1 if it could not do its work. */
int clang_finish(struct clang_run *run, struct out *output, struct out *messages,
		 struct error *err);

/* Ends the run if it still goes on. */
void clang_run_free(struct clang_run *run);

void clang_free(struct clang *clang);
