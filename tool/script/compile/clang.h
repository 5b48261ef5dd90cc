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
	VEC(char *) arguments;
	size_t common_count; /* the first so many say nothing of the script itself */
	VEC(struct clang_file) files;
};

/* $CLANG, else clang, else the newest clang-NN on PATH. The caller frees the path. */
char *clang_find(struct error *err);

/* Another with the same compiler and the first `count` arguments, and no files. */
struct clang clang_like(const struct clang *model, size_t count);

PRINTF_LIKE(2) void clang_add_argument(struct clang *clang, const char *format, ...);

/* Makes a header appear below HEADER_ROOT, or replaces it. */
int clang_add_file(struct clang *clang, const char *name, const void *text, size_t size,
		   struct error *err);

/* The built-in headers, an empty TRACEPOINT_TYPES and, if asked, a KERNEL_TYPES without types. */
int clang_add_headers(struct clang *clang, bool with_kernel_types, struct error *err);

/* For a cache: all that decides the output, but for the source and the user's headers. */
void clang_add_to_key(const struct clang *clang, const char *btf_path, struct out *key);

/* One clang process. All zeroes until it is started. */
struct clang_run {
	const char *path;
	pid_t pid;
	int gate, output, messages;
};

/* `stage` is -E or -c. */
int clang_start(const struct clang *clang, const char *stage, const struct out *input,
		struct clang_run *run, struct error *err);

/*
 * Clang is slow to start. With this it waits for clang_finish() before it reads any header that is
 * not precompiled, and until then clang_add_file() can replace their contents.
 */
int clang_start_early(const struct clang *clang, const char *stage, const struct out *input,
		      struct clang_run *run, struct error *err);

/* Returns 0, 1 if clang found errors, or -1 if it could not be run or crashed. */
int clang_finish(struct clang_run *run, struct out *output, struct out *messages,
		 struct error *err);

/* Kills clang if it is still running. */
void clang_run_free(struct clang_run *run);

void clang_free(struct clang *clang);
