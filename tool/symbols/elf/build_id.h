/* GNU build ids, which tell one build of a file from another. */
#pragma once

#include "records/stream/layouts.h"

struct elf_file;

struct build_id {
	u8 size; /* 0 for none */
	u8 bytes[BUILD_ID_MAX];
};

/* Keeps the first BUILD_ID_MAX bytes, as perf does. */
struct build_id build_id_from(const void *bytes, size_t size);

/* Of any open file, however large or damaged. Any thread may call these. */
struct build_id build_id_of_file(int fd);
struct build_id build_id_of_elf(const struct elf_file *file);
struct build_id build_id_of_kernel(void);
struct build_id build_id_of_module(const char *name);

/* An older perf pads a short id with zeroes, which therefore do not count. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* "ab/cdef...", as directories of debug files spell it. The caller frees it. */
char *build_id_path(const struct build_id *id);
