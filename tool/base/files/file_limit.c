#include "base/files/file_limit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/guard.h"

static struct rlimit original;

/* Enough for a compile, a script and a few events. */
static u64 usual_need(void)
{
	return 128 + 16 * sysconf(_SC_NPROCESSORS_ONLN);
}

static u64 current_limit(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

static bool set_limit(u64 files)
{
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files, files }) == 0;
}

/* Once there are threads, each doubling of the table of descriptors waits for RCU. */
static void grow_table(void)
{
	int last = fcntl(STDERR_FILENO, F_DUPFD, (int)MIN(4 * usual_need(), current_limit() - 1));

	guard_close(&last);
}

void file_limit_raise(void)
{
	if (getrlimit(RLIMIT_NOFILE, &original) == 0 &&
	    !set_limit(MAX(original.rlim_max, usual_need())))
		set_limit(original.rlim_max);
	grow_table();
}

void file_limit_restore(void)
{
	if (original.rlim_max)
		setrlimit(RLIMIT_NOFILE, &original);
}

int file_limit_require(u64 needed, struct error *err)
{
	/* Leave room for the probes and symbol files that are opened later. */
	if (current_limit() >= needed || set_limit(needed + usual_need()))
		return 0;
	fail(err, "this run needs %llu open files, and the limit is %llu", needed, current_limit());
	return error_hint(err, "raise it: ulimit -n %llu", needed);
}

bool file_limit_is_near(u32 files)
{
	AUTO_CLOSE int lowest = open("/", O_PATH | O_CLOEXEC);

	if (lowest >= 0 && (u64)lowest + files <= current_limit())
		return false;
	errno = EMFILE;
	return true;
}

void file_limit_explain(struct error *err)
{
	const u64 limit = current_limit();

	if (err->code != EMFILE && !strstr(err->message, strerror(EMFILE)))
		return;
	err->hint[0] = '\0';
	error_hint(err, "the limit on open files is %llu; raise it: ulimit -n %llu", limit,
		   MAX(usual_need(), 4 * limit));
}
