#include "symbols/elf/process_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/files/file.h"
#include "base/guard.h"

/*
 * A binary may name any path as its debug file. These files pass for regular ones, but reading
 * /proc/kmsg takes from the kernel's log, and closing tracefs's free_buffer empties the trace.
 */
static bool is_kernel_interface(int handle)
{
	struct statfs system;

	return !fstatfs(handle, &system) &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
		system.f_type == TRACEFS_MAGIC || system.f_type == DEBUGFS_MAGIC);
}

static int reopen_regular(int handle)
{
	char link[64];

	if (handle < 0 || is_kernel_interface(handle))
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	return open_regular(AT_FDCWD, link);
}

int open_in_process(u32 pid, const char *path, int flags)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | flags,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	AUTO_CLOSE int root = -1;
	AUTO_CLOSE int handle = -1;
	char root_path[64];

	snprintf(root_path, sizeof(root_path), "/proc/%u/root", pid);
	root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root < 0)
		return -1;
	handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	return reopen_regular(handle);
}

int open_in_host(const char *path, int flags)
{
	AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC | flags);

	return reopen_regular(handle);
}
