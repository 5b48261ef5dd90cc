#include "symbols/elf/process_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/files/file.h"
#include "base/guard.h"

static int reopen_regular(int handle)
{
	char link[64];

	if (handle < 0)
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
