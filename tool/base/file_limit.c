#include "base/file_limit.h"

#include <sys/resource.h>

static struct rlimit original;

void file_limit_raise(void)
{
	if (!original.rlim_max && getrlimit(RLIMIT_NOFILE, &original) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ original.rlim_max, original.rlim_max });
}

void file_limit_restore(void)
{
	if (original.rlim_max)
		setrlimit(RLIMIT_NOFILE, &original);
}
