/* Running clang. All that it is given and gives back lies in memory: no disk need be writable. */
#pragma once

#include "base/error.h"
#include "base/out.h"
#include "base/vec.h"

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

/* `stage` is -E or -c. Returns 0, 1 if clang found errors, or -1 if it could not do its work. */
int clang_run(const struct clang *clang, const char *stage, const struct out *input,
	      struct out *output, struct out *messages, struct error *err);

void clang_free(struct clang *clang);
