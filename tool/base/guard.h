/* Scope guards: `AUTO_FREE char *path = ...` is freed when it goes out of scope. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(guard_free)
#define AUTO_CLOSE AUTO(guard_close)

static inline void guard_free(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *fd if it is open, and leaves errno alone. */
static inline void guard_close(int *fd)
{
	const int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* These move a value out of a guarded variable, so that it is not released. */
#define TAKE(pointer)                             \
	({                                        \
		typeof(pointer) taken_ = pointer; \
		(pointer) = NULL;                 \
		taken_;                           \
	})

static inline int take_fd(int *fd)
{
	const int taken = *fd;

	*fd = -1;
	return taken;
}
