#include "symbols/jit/process.h"

#include <string.h>
#include <time.h>

#include "base/files/file.h"
#include "base/guard.h"

#define START_TIME_FIELD 22

static time_t start_of(u32 pid)
{
	AUTO_FREE char *fields = read_setting("/proc/%u/stat", pid);
	const char *at = fields ? strrchr(fields, ')') : NULL;
	struct timespec uptime;

	for (int field = 2; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	if (!at || clock_gettime(CLOCK_BOOTTIME, &uptime))
		return 0;
	return time(NULL) - uptime.tv_sec + strtol(at, NULL, 10) / sysconf(_SC_CLK_TCK);
}

void jit_process_look(struct jit_process *process, u32 pid)
{
	AUTO_FREE char *status = read_setting("/proc/%u/status", pid);

	if (!status)
		return;
	process->owner = status_number(status, "\nUid:");
	process->inner_pid = status_number(status, "\nNSpid:") ?: pid;
	process->started = start_of(pid);
}

const char *jit_process_distrusts(const struct jit_process *process,
				  const struct file_sources *sources, const struct stat *status)
{
	if (!sources->symfs && status->st_uid && status->st_uid != geteuid() &&
	    status->st_uid != process->owner)
		return "it belongs to neither you nor the running process; chown it if you trust "
		       "it";
	if (status->st_mode & S_IWOTH)
		return "anyone can write to it";
	if (status->st_nlink > 1)
		return "it has another name, so anyone may have linked it there";
	return (u64)status->st_size > JIT_FILE_MAX ? "it is larger than 1 GiB" : NULL;
}
