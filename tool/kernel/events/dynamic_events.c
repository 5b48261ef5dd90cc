#include "kernel/events/dynamic_events.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "kernel/tracefs.h"

/* A name is btl_PID_RUN_SERIAL. A run holds a lock on byte RUN of the file. */
#define PREFIX "btl_"

static const char *const file_names[] = {
	[DYNAMIC_KPROBES] = "kprobe_events",
	[DYNAMIC_UPROBES] = "uprobe_events",
};

/* A pid would not do: runs in different containers share tracefs. */
static u64 our_run(void)
{
	static u64 run;

	if (!run)
		run = monotonic_ns();
	return run;
}

static struct flock lock_of(u64 run)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = (off_t)run, .l_len = 1 };
}

static int open_file(enum dynamic_kind kind)
{
	struct error ignored;
	const int root = tracefs_root(&ignored);

	/* O_TRUNC would remove everyone's. */
	return root < 0 ? -1 : openat(root, file_names[kind], O_WRONLY | O_APPEND | O_CLOEXEC);
}

static int remove_event(int file, const char *name)
{
	return dprintf(file, "-:" DYNAMIC_GROUP "/%s\n", name) < 0 ? -1 : 0;
}

/* A dying process closes its files in any order, so its lock may go before its events. */
static bool is_dying(u32 pid)
{
	AUTO_FREE char *program = xasprintf("/proc/%u/exe", pid);
	char byte;

	if (readlink(program, &byte, 1) >= 0 || errno != ENOENT)
		return false;
	*strrchr(program, '/') = '\0';
	return access(program, F_OK) == 0;
}

static bool is_abandoned(int file, const char *name)
{
	char *rest;
	const u32 pid = strtoul(name + strlen(PREFIX), &rest, 10);
	struct flock lock = lock_of(*rest ? strtoull(rest + 1, NULL, 16) : 0);

	return !fcntl(file, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK && !is_dying(pid);
}

static void remove_abandoned(enum dynamic_kind kind, int file)
{
	static const char group[] = ":" DYNAMIC_GROUP "/";
	AUTO(out_free) struct out text = { 0 };
	struct error ignored;
	const char *last = "";
	char *rest;

	if (tracefs_read(file_names[kind], &text, &ignored))
		return;
	rest = (char *)out_text(&text);
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *name = strstr(strsep(&line, " "), ":" DYNAMIC_GROUP "/" PREFIX);

		if (!name || strcmp(name + strlen(group), last) == 0)
			continue;
		last = name + strlen(group);
		if (is_abandoned(file, last))
			remove_event(file, last);
	}
}

bool dynamic_events_writable(enum dynamic_kind kind)
{
	AUTO_CLOSE int file = open_file(kind);

	return file >= 0;
}

int dynamic_events_file(enum dynamic_kind kind)
{
	static int files[ARRAY_SIZE(file_names)] = { -1, -1 };
	AUTO_CLOSE int file = -1;
	struct flock lock;

	if (files[kind] >= 0)
		return files[kind];
	lock = lock_of(our_run());
	file = open_file(kind);
	if (file < 0 || fcntl(file, F_OFD_SETLK, &lock))
		return -1;
	remove_abandoned(kind, file);
	files[kind] = take_fd(&file);
	return files[kind];
}

char *dynamic_event_name(void)
{
	static u32 serial;

	return xasprintf(PREFIX "%d_%llx_%u", getpid(), our_run(), serial++);
}

int dynamic_event_remove(enum dynamic_kind kind, const char *name)
{
	const int file = dynamic_events_file(kind);

	return file < 0 ? -1 : remove_event(file, name);
}
