#include "base/alloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* From these sizes on, an allocation gets a mapping of its own. */
#define LARGE_BLOCK (256 << 10)
#define HUGE_BLOCK (16 << 20)

/* A thread's heap starts with this much. Beyond it, each new page costs an mprotect(). */
#define HEAP_STEP (1 << 20)

void heap_keep(int size)
{
	static int kept;

	kept = MAX(kept, size);
	mallopt(M_TRIM_THRESHOLD, kept);
	mallopt(M_TOP_PAD, HEAP_STEP);
}

void heap_keep_large_blocks(bool keeps)
{
	mallopt(M_MMAP_THRESHOLD, keeps ? HUGE_BLOCK : LARGE_BLOCK);
}

void prefault(void *memory, size_t size)
{
	const size_t into_page = (uintptr_t)memory % getpagesize();

	madvise((u8 *)memory - into_page, into_page + size, MADV_POPULATE_WRITE);
}

static void *checked(void *memory)
{
	if (memory)
		return memory;
	/* Not a notice: printing one allocates, and it may be held back. */
	fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	_exit(EXIT_FAILURE);
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(count && size ? calloc(count, size) : calloc(1, 1));
}

void *xzalloc_sparse(size_t size)
{
	const size_t page = sysconf(_SC_PAGESIZE);
	u8 *memory = xmalloc(size);
	const size_t head = MIN(-(uintptr_t)memory % page, size), tail = (size - head) % page;

	if (madvise(memory + head, size - head - tail, MADV_DONTNEED))
		return memset(memory, 0, size);
	memset(memory + size - tail, 0, tail);
	return memset(memory, 0, head);
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(count && size ? reallocarray(old, count, size) : realloc(old, 1));
}

void *xmemdup(const void *data, size_t size)
{
	return size ? memcpy(xmalloc(size), data, size) : xmalloc(0);
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t limit)
{
	return checked(strndup(text, limit));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}
