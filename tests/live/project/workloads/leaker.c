/* Leaks a known number of bytes through each function of the allocator, and frees the rest. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define SITE __attribute__((noinline)) static void

static void *volatile block;

SITE by_malloc(void)
{
	block = malloc(1001);
}

SITE by_calloc(void)
{
	block = calloc(2, 501);
}

SITE by_first_realloc(void)
{
	block = NULL;
	block = realloc(block, 1003);
}

SITE by_growing(void)
{
	block = malloc(8);
	block = realloc(block, 200004);
}

SITE by_failing_to_grow(void)
{
	block = malloc(1004);
	block = realloc(block, PTRDIFF_MAX);
}

SITE by_aligned_alloc(void)
{
	block = aligned_alloc(64, 1088);
}

SITE by_memalign(void)
{
	block = memalign(64, 1005);
}

SITE by_posix_memalign(void)
{
	void *aligned;

	block = posix_memalign(&aligned, 64, 1006) ? NULL : aligned;
}

static void *free_block(void *given)
{
	free(given);
	return NULL;
}

SITE tidy(void)
{
	pthread_t thread;

	block = calloc(1, 77);
	block = realloc(block, 7777);
	free(block);
	block = malloc(7);
	block = realloc(block, 0); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
	pthread_create(&thread, NULL, free_block, malloc(777));
	pthread_join(thread, NULL);
}

int main(void)
{
	for (volatile int i = 0; i < 10; i++) {
		by_malloc();
		by_calloc();
		by_first_realloc();
		by_growing();
		by_failing_to_grow();
		by_aligned_alloc();
		by_memalign();
		by_posix_memalign();
		tidy();
	}
	return 0;
}
