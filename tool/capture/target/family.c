#include "capture/target/family.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"

#define MAX_LIST_SIZE (64 << 20)

struct kin {
	u32 parent, pid;
};

typedef VEC(struct kin) kin_list;

/* "PID (NAME) STATE PARENT ...", where the name may hold anything. 0 if the process has gone. */
static u32 parent_of(u32 pid)
{
	AUTO_FREE char *stat = read_setting("/proc/%u/stat", pid);
	const char *name_end = stat ? strrchr(stat, ')') : NULL;

	return name_end && strlen(name_end) > 4 ? strtoul(name_end + 4, NULL, 10) : 0;
}

static int compare_parents(const void *a, const void *b)
{
	const struct kin *first = a, *second = b;

	return COMPARE(first->parent, second->parent) ?: COMPARE(first->pid, second->pid);
}

/* Everyone who could be a descendant, by parent. The kernel's `children` files may skip some. */
static void list_kin(const struct target *target, kin_list *all)
{
	const u32 self = getpid();
	u32_list pids = {};

	list_numbered("/proc", &pids);
	vec_for_each(pid, &pids) {
		const u32 parent = parent_of(*pid);

		if (*pid != self && parent != self && !sorted_has(&target->pids, *pid))
			vec_push(all, (struct kin){ parent, *pid });
	}
	vec_free(&pids);
	vec_sort(all, compare_parents);
}

static size_t first_child(const kin_list *all, u32 parent)
{
	size_t low = 0, high = all->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (all->items[middle].parent < parent)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void family_find(struct target *target)
{
	u32_list *family = &target->family;
	kin_list all = {};

	family->count = 0;
	vec_for_each(pid, &target->pids)
		vec_push(family, *pid);
	if (target->kind == TARGET_PIDS && !target->no_inherit)
		list_kin(target, &all);
	for (size_t i = 0; i < family->count; i++)
		for (size_t at = first_child(&all, family->items[i]);
		     at < all.count && all.items[at].parent == family->items[i]; at++)
			vec_push(family, all.items[at].pid);
	vec_free(&all);
}

/* perf_event_open() asks for the same right as reading this link does. */
static bool is_closed_to_us(const struct target *target, u32 pid)
{
	static bool told;
	AUTO_FREE char *path = xasprintf("/proc/%u/exe", pid);
	char byte;

	if (sorted_has(&target->pids, pid) || readlink(path, &byte, 1) >= 0 || errno != EACCES)
		return false;
	if (!told)
		notice("descendants that belong to other users, such as %u, need root to be traced",
		       pid);
	told = true;
	return true;
}

static void list_cgroup(int cgroup, u32_list *pids)
{
	AUTO(out_free) struct out text = {};
	struct dirent **entries = NULL;
	const int count = scandirat(cgroup, ".", &entries, NULL, NULL);

	read_file(cgroup, "cgroup.procs", MAX_LIST_SIZE, &text);
	for (const char *line = out_text(&text); strchr(line, '\n'); line = strchr(line, '\n') + 1)
		vec_push(pids, strtoul(line, NULL, 10));
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (entries[i]->d_type == DT_DIR && strcmp(name, ".") != 0 &&
		    strcmp(name, "..") != 0) {
			AUTO_CLOSE int below = openat(cgroup, name, O_RDONLY | O_CLOEXEC);

			list_cgroup(below, pids);
		}
		free(entries[i]);
	}
	free(entries);
}

void family_list(struct target *target, u32_list *pids)
{
	u32_list all = {};

	if (target->kind == TARGET_SYSTEM)
		return list_numbered("/proc", pids);
	if (target->kind == TARGET_CGROUP)
		return list_cgroup(target->cgroup_fd, pids);
	if (!target->members) {
		family_find(target);
		vec_for_each(pid, &target->family)
			if (!is_closed_to_us(target, *pid))
				vec_push(pids, *pid);
		return;
	}
	list_numbered("/proc", &all);
	vec_for_each(pid, &all)
		if (target_has_or_awaits(target, *pid))
			vec_push(pids, *pid);
	vec_free(&all);
}

static bool has_exited(u32 pid)
{
	AUTO_CLOSE int pidfd = syscall(SYS_pidfd_open, pid, 0);

	return pidfd < 0 || poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, 0) == 1;
}

void family_list_eldest(struct target *target, u32_list *pids)
{
	u32_list all = {};

	family_list(target, &all);
	sort_unique(&all);
	vec_for_each(pid, &all)
		if (!has_exited(*pid) && !sorted_has(&all, parent_of(*pid)))
			vec_push(pids, *pid);
	vec_free(&all);
}

bool family_list_threads(struct target *target)
{
	u32_list pids = {}, tids = {};
	bool appeared = false;

	family_list(target, &pids);
	vec_for_each(pid, &pids) {
		AUTO_FREE char *folder = xasprintf("/proc/%u/task", *pid);

		list_numbered(folder, &tids);
	}
	vec_free(&pids);
	sort_unique(&tids);
	vec_for_each(tid, &tids)
		appeared |= !sorted_has(&target->tids, *tid);
	vec_free(&target->tids);
	target->tids = tids;
	return appeared;
}
