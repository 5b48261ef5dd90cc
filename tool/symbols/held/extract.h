/*
 * An extract is the parts of an ELF file that naming and unwinding read: typically a tenth of it.
 * It holds the file's size, and then for each part its offset, its size and its bytes.
 */
#pragma once

#include "base/containers/cursor.h"
#include "base/containers/out.h"

enum extract_result {
	EXTRACT_MADE,
	EXTRACT_UNREADABLE, /* not ELF, or cut short */
	EXTRACT_TOO_LARGE,
};

/* Fills the empty `extract` with at most `limit` bytes. DWARF adds source lines and inlining. */
enum extract_result extract_make(int fd, bool with_dwarf, size_t limit, struct out *extract);

/* A sparse file in memory that reads like the original, or -1. */
int extract_open(struct cursor extract);
