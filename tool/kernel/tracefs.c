#include "kernel/tracefs.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/suggest.h"

#define TRACEFS_FILE_MAX (64 << 20)

static int open_mounted(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;

	if (fd < 0 || fstatfs(fd, &status) || status.f_type != TRACEFS_MAGIC)
		return -1;
	return take_fd(&fd);
}

int mount_detached(const char *type)
{
	AUTO_CLOSE int context = syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

static int explain_access(struct error *err)
{
	if (err->code != EACCES && err->code != EPERM)
		return -1;
	return error_hint(err, "run as root, or let this user read tracefs: "
			       "mount -t tracefs -o gid=GROUP,mode=750 nodev /sys/kernel/tracing");
}

int tracefs_root(struct error *err)
{
	static int root = -1;

	if (root < 0)
		root = open_mounted("/sys/kernel/tracing");
	if (root < 0)
		root = mount_detached("tracefs");
	if (root < 0) {
		const int cause = errno;

		root = open_mounted("/sys/kernel/debug/tracing");
		errno = cause;
	}
	if (root >= 0)
		return root;
	fail_errno(err, "cannot open or mount tracefs, which names the tracepoints");
	if (err->code == ENODEV)
		return error_hint(err, "this kernel was built without CONFIG_TRACING");
	return explain_access(err);
}

int tracefs_read(const char *path, struct out *out, struct error *err)
{
	const int root = tracefs_root(err);

	if (root < 0)
		return -1;
	if (read_file(root, path, TRACEFS_FILE_MAX, out) == 0)
		return 0;
	fail_errno(err, "cannot read %s in tracefs", path);
	return explain_access(err);
}

static int is_folder(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && entry->d_name[0] != '.';
}

void tracefs_each_event_in(const char *system,
			   void (*visit)(const char *system, const char *name, void *context),
			   void *context)
{
	AUTO_FREE char *path = xasprintf("events/%s", system);
	AUTO_FREE struct dirent **events = NULL;
	struct error ignored;
	int count;

	/* The events in ftrace/ are not tracepoints. */
	if (!*system || *system == '.' || !strcmp(system, "ftrace"))
		return;
	count = scandirat(tracefs_root(&ignored), path, &events, is_folder, alphasort);
	for (int i = 0; i < count; i++) {
		visit(system, events[i]->d_name, context);
		free(events[i]);
	}
}

int tracefs_each_event(void (*visit)(const char *system, const char *name, void *context),
		       void *context, struct error *err)
{
	const int root = tracefs_root(err);
	struct dirent **systems;
	int system_count;

	if (root < 0)
		return -1;
	system_count = scandirat(root, "events", &systems, is_folder, alphasort);
	if (system_count < 0) {
		fail_errno(err, "cannot list the events in tracefs");
		return explain_access(err);
	}
	for (int i = 0; i < system_count; i++) {
		tracefs_each_event_in(systems[i]->d_name, visit, context);
		free(systems[i]);
	}
	free(systems);
	return 0;
}

static void offer_event(const char *system, const char *name, void *suggestions)
{
	AUTO_FREE char *full = xasprintf("%s:%s", system, name);

	suggest_offer(suggestions, full);
}

static int no_such_event(const char *system, const char *name, struct error *err)
{
	AUTO_FREE char *typed = xasprintf("%s:%s", system, name);
	struct suggestions near = { .typed = typed };

	if (tracefs_each_event(offer_event, &near, err))
		return -1;
	fail(err, "this kernel has no tracepoint %s", typed);
	err->code = ENOENT;
	suggest_hint(&near, err);
	return error_hint(err, "`bpftrace-lite list` shows the tracepoints that it has");
}

int tracefs_event_id(const char *system, const char *name, u64 *id, struct error *err)
{
	AUTO_FREE char *path = xasprintf("events/%s/%s/id", system, name);
	AUTO(out_free) struct out text = {};

	if (strchr(system, '/') || strchr(name, '/'))
		return no_such_event(system, name, err);
	if (tracefs_read(path, &text, err))
		return err->code == ENOENT || err->code == ENOTDIR ?
			       no_such_event(system, name, err) :
			       -1;
	*id = strtoull(out_text(&text), NULL, 10);
	return 0;
}
