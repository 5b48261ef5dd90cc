#include "capture/target/target.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/text/lines.h"
#include "base/text/units.h"

void list_numbered(const char *folder, u32_list *numbers)
{
	DIR *dir = opendir(folder);

	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			vec_push(numbers, strtoul(entry->d_name, NULL, 10));
	closedir(dir);
}

static int read_cpus(const char *which, u32_list *cpus, struct error *err)
{
	AUTO_FREE char *text = read_setting("/sys/devices/system/cpu/%s", which);

	if (!text) {
		fail_errno(err, "cannot read /sys/devices/system/cpu/%s", which);
		return error_hint(err, "sysfs must be mounted");
	}
	if (parse_ranges(text, MAX_CPUS - 1, cpus, err))
		return fail(err, "the %s CPUs are %s, but CPU ids must be below %d", which, text,
			    MAX_CPUS);
	return 0;
}

static int open_cpus(struct target *target, struct error *err)
{
	u32_list possible = {};

	if (read_cpus("possible", &possible, err) == 0 && possible.count)
		target->cpu_slots = *vec_last(&possible) + 1;
	vec_free(&possible);
	if (!target->cpu_slots || read_cpus("online", &target->online_cpus, err))
		return -1;
	vec_for_each(cpu, target->chosen_cpus) {
		if (!sorted_has(&target->online_cpus, *cpu)) {
			AUTO_FREE char *online = read_setting("/sys/devices/system/cpu/online");

			fail(err, "-C: CPU %u is not online", *cpu);
			return error_hint(err, "the online CPUs are %s", online ?: "unknown");
		}
	}
	return 0;
}

/* -p may name a thread, as top shows them. */
static u32 process_of(u32 tid)
{
	AUTO_FREE char *status = read_setting("/proc/%u/status", tid);

	return status ? status_number(status, "\nTgid:") : 0;
}

bool proc_is_ours(void)
{
	char link[32] = "";

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	       strtol(link, NULL, 10) == getpid();
}

static int open_pids(struct target *target, const u32_list *ids, struct error *err)
{
	if (!proc_is_ours()) {
		fail(err, "-p needs the /proc of this pid namespace");
		return error_hint(err, "mount one, as `unshare --mount-proc` does");
	}
	vec_for_each(id, ids) {
		const u32 pid = process_of(*id);
		const int pidfd = pid ? syscall(SYS_pidfd_open, pid, 0) : -1;

		if (pidfd < 0 && pid && errno != ESRCH)
			return fail_errno(err, "cannot watch process %u", pid);
		if (pidfd < 0) {
			fail(err, "-p: no such process: %u", *id);
			return error_hint(err, "`pgrep NAME` finds a process's id");
		}
		vec_push(&target->pids, pid);
		vec_push(&target->pidfds, pidfd);
	}
	sort_unique(&target->pids);
	return 0;
}

static int open_if_cgroup2(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;

	if (fd < 0 || fstatfs(fd, &status) || status.f_type != CGROUP2_SUPER_MAGIC)
		return -1;
	return take_fd(&fd);
}

/* The folder itself reports its removal only once we have closed it, so watch its parent. */
static void watch_for_removal(struct target *target)
{
	AUTO_FREE char *parent = xasprintf("/proc/self/fd/%d/..", target->cgroup_fd);
	AUTO_CLOSE int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	if (watch >= 0 && inotify_add_watch(watch, parent, IN_DELETE) >= 0)
		vec_push(&target->pidfds, take_fd(&watch));
}

/* A folder, or a path within the hierarchy as /proc/PID/cgroup spells it. */
static int open_cgroup(struct target *target, const char *path, struct error *err)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	target->cgroup_path = path;
	target->cgroup_fd = open_if_cgroup2(path);
	for (const struct mntent *mount;
	     mounts && target->cgroup_fd < 0 && (mount = getmntent(mounts));) {
		AUTO_FREE char *within = xasprintf("%s/%s", mount->mnt_dir, path);

		if (strcmp(mount->mnt_type, "cgroup2") == 0)
			target->cgroup_fd = open_if_cgroup2(within);
	}
	if (mounts)
		endmntent(mounts);
	if (target->cgroup_fd >= 0) {
		watch_for_removal(target);
		return 0;
	}
	fail(err, "--cgroup: %s is not a cgroup of version 2", path);
	return error_hint(err, "give its folder, or the path after 0:: in /proc/PID/cgroup");
}

int target_open(struct target *target, const struct target_options *options, bool command_to_stderr,
		struct error *err)
{
	*target = (struct target){
		.no_inherit = options->no_inherit,
		.cgroup_fd = -1,
		.sample_filter = -1,
		.chosen_cpus = &options->cpus,
	};
	if (options->everything + !!options->pids.count + !!options->cgroup > 1)
		return fail_usage(err, "choose one of -a, -p and --cgroup");
	if (options->no_inherit &&
	    (options->everything || options->cgroup || !(options->pids.count || options->command)))
		return fail_usage(err, "--no-inherit needs -p or a COMMAND as the target");
	if (open_cpus(target, err) ||
	    (options->command &&
	     child_fork(&target->child, options->command, command_to_stderr, err)))
		return -1;
	if (options->pids.count) {
		target->kind = TARGET_PIDS;
		return open_pids(target, &options->pids, err);
	}
	if (options->cgroup) {
		target->kind = TARGET_CGROUP;
		return open_cgroup(target, options->cgroup, err);
	}
	if (options->command && !options->everything) {
		target->kind = TARGET_COMMAND;
		vec_push(&target->pids, target->child.pid);
		vec_push(&target->tids, target->child.pid);
	}
	return 0;
}

void target_close(struct target *target)
{
	child_close(&target->child);
	vec_for_each(pidfd, &target->pidfds)
		close(*pidfd);
	if (target->kind == TARGET_CGROUP)
		guard_close(&target->cgroup_fd);
	vec_free(&target->pidfds);
	vec_free(&target->pids);
	vec_free(&target->family);
	vec_free(&target->tids);
	vec_free(&target->online_cpus);
}

bool target_has_cpu(const struct target *target, u32 cpu)
{
	return !target->chosen_cpus->count || sorted_has(target->chosen_cpus, cpu);
}

/* One that is made again under its name, as when a service restarts, is another cgroup. */
static bool cgroup_ended(const struct target *target)
{
	char events[4096];

	vec_for_each(watch, &target->pidfds)
		while (read(*watch, events, sizeof(events)) > 0)
			;
	if (!faccessat(target->cgroup_fd, "cgroup.procs", F_OK, 0) || errno != ENOENT)
		return false;
	notice("the cgroup %s was removed; to follow a service through restarts, trace the cgroup "
	       "above it",
	       target->cgroup_path);
	return true;
}

bool target_ended(struct target *target)
{
	const bool is_removed = target->kind == TARGET_CGROUP && cgroup_ended(target);

	if (target->child.pid)
		return child_ended(&target->child);
	if (target->kind == TARGET_CGROUP)
		return is_removed;
	while (target->pidfds.count &&
	       poll(&(struct pollfd){ *vec_last(&target->pidfds), POLLIN, 0 }, 1, 0) == 1)
		close(target->pidfds.items[--target->pidfds.count]);
	return target->kind == TARGET_PIDS && !target->pidfds.count;
}

static void describe_numbers(struct out *out, const char *noun, const u32_list *numbers)
{
	out_printf(out, "%s%s ", noun, numbers->count > 1 ? "s" : "");
	if (numbers->count > 8)
		out_printf(out, "%u and %zu more", numbers->items[0], numbers->count - 1);
	else
		vec_for_each(number, numbers)
			out_printf(out, "%s%u", number == numbers->items ? "" : ",", *number);
}

void target_describe(const struct target *target, struct out *out)
{
	if (target->kind == TARGET_COMMAND) {
		const char *name = basename(target->child.path);

		escape_text(out, name, strlen(name));
		out_printf(out, " (pid %d)", target->child.pid);
	} else if (target->kind == TARGET_PIDS) {
		const size_t descendants = target->family.count - target->pids.count;

		describe_numbers(out, "pid", &target->pids);
		if (descendants)
			out_printf(out, " and %zu descendant%s", descendants,
				   descendants > 1 ? "s" : "");
	} else if (target->kind == TARGET_CGROUP) {
		lines_printf(out, "cgroup %s", target->cgroup_path);
	} else {
		out_string(out, "the whole system");
	}
	if (target->chosen_cpus->count)
		describe_numbers(out, " on CPU", target->chosen_cpus);
}
