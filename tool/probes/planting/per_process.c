#include "probes/planting/per_process.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/containers/table.h"
#include "base/guard.h"
#include "base/worker.h"

/*
 * The kernel finds an address space through one task, the holder. A multi-link's is the leader,
 * and it runs the program for the whole process. An event runs it for whoever shares the holder's
 * address space.
 */
struct process {
	u32 holder;	  /* or 0, once that has exited */
	u64 since;	  /* when it exited */
	bool leader_gone; /* since the multi-links were made */
	bool listed;
	uprobe_link_list multi_links, events;
};

struct per_process {
	VEC(struct breakpoint_set) sets;
	struct follower *follower;
	struct table processes; /* by pid */
	uprobe_link_list return_links;
	size_t refused; /* the most that a process has refused */
	news_list news;
	bool must_list;

	/* Closing takes too long for the follower. */
	struct worker *closer;
	uprobe_link_list retired, closing;
};

static void retire(struct per_process *all, uprobe_link_list *links)
{
	vec_for_each(link, links)
		vec_push(&all->retired, *link);
	vec_free(links);
}

static void forget(struct per_process *all, u32 pid)
{
	struct process *process = table_remove(&all->processes, pid);

	if (!process)
		return;
	retire(all, &process->multi_links);
	retire(all, &process->events);
	free(process);
}

static int attach(struct per_process *all, const struct breakpoint_set *set, u32 task,
		  uprobe_link_list *links)
{
	const size_t refused = breakpoint_set_link(set, (int)task, links);

	if (refused && (refused == set->breakpoints.count || errno == ESRCH || errno == EMFILE))
		return -1;
	if (refused > all->refused) {
		notice("the kernel refused %zu of %zu uprobes", refused, set->breakpoints.count);
		all->refused = refused;
	}
	return 0;
}

static int attach_set(struct per_process *all, const struct breakpoint_set *set, bool is_new,
		      struct process *process, u32 pid)
{
	struct breakpoint_set planter = *set;

	if (!set->multi)
		return attach(all, set, process->holder, &process->events);
	if (is_new && attach(all, set, pid, &process->multi_links))
		return -1;
	planter.program = -1;
	planter.multi = false;
	return process->leader_gone ? attach(all, &planter, process->holder, &process->events) : 0;
}

/* Sets errno, to ESRCH if the task has gone. */
static int cover(struct per_process *all, const struct task_news *task)
{
	struct process *process = table_get(&all->processes, task->pid);
	const bool is_new = !process;

	errno = EREMOTE;
	if (!task->tid)
		return -1;
	if (is_new) {
		process = NEW(struct process);
		table_put(&all->processes, task->pid, process);
	}
	process->holder = task->tid;
	process->leader_gone |= task->tid != task->pid;
	vec_for_each(set, &all->sets)
		if (attach_set(all, set, is_new, process, task->pid))
			return -1;
	return 0;
}

/* Until its exec, a child of vfork() is served by its parent's events, but not by multi-links. */
static bool needs_cover(const struct per_process *all, const struct task_news *task)
{
	const struct process *process = table_get(&all->processes, task->pid);

	if (task->flags & TASK_BORROWS_MM && !all->sets.items[0].multi)
		return false;
	return !process || !process->holder;
}

static void forget_unlisted(struct per_process *all)
{
	u32_list gone = {};

	table_for_each(slot, &all->processes) {
		struct process *process = slot->value;

		if (!process->listed)
			vec_push(&gone, slot->key);
		process->listed = false;
	}
	vec_for_each(pid, &gone)
		forget(all, *pid);
	vec_free(&gone);
}

/* Returns the id of a task that could not be covered, with errno set, or 0. */
static u32 cover_all(struct per_process *all)
{
	u32 failed = 0;
	int cause = 0;

	all->must_list = false;
	if (follower_list(all->follower, &all->news))
		return getpid();
	/* Leaders first: a process whose leader is not listed has lost it. */
	for (int leaders = 1; leaders >= 0; leaders--) {
		vec_for_each(task, &all->news) {
			struct process *process;

			if ((task->tid == task->pid) != leaders)
				continue;
			if (needs_cover(all, task) && cover(all, task) && errno != ESRCH) {
				failed = task->tid;
				cause = errno;
			}
			process = table_get(&all->processes, task->pid);
			if (process && process->since)
				follower_count_gap(all->follower, process->since);
			if (process) {
				process->since = 0;
				process->listed = true;
			}
		}
	}
	forget_unlisted(all);
	errno = cause;
	return failed;
}

static void handle_exit(struct per_process *all, const struct task_news *task)
{
	struct process *process = table_get(&all->processes, task->pid);

	if (task->flags & TASK_WAS_LAST) {
		forget(all, task->pid);
	} else if (process && process->holder == task->tid) {
		retire(all, &process->events);
		process->holder = 0;
		process->since = task->time;
		process->leader_gone = true;
		all->must_list = true;
	}
}

static void handle(struct per_process *all, const struct task_news *task)
{
	struct process *process = table_get(&all->processes, task->pid);

	if (task->kind == NEWS_EXIT)
		return handle_exit(all, task);
	if (!(task->flags & TASK_WANTED)) {
		all->must_list |= !!process;
		return;
	}
	/* The holder may be the thread that called exec, which has a new id, or may be dead. */
	if (task->kind == NEWS_EXEC && process && process->holder != task->tid) {
		uprobe_links_close(&process->events);
		process->holder = 0;
		process->since = 0;
	}
	if (!needs_cover(all, task))
		return;
	if (cover(all, task) && errno != ESRCH)
		follower_count_failure(all->follower, task->tid);
	follower_count_gap(all->follower, task->time);
}

static void close_retired(void *context)
{
	struct per_process *all = context;

	uprobe_links_close(&all->closing);
}

static void react(void *context)
{
	struct per_process *all = context;
	u32 failed = 0;

	if (!follower_take(all->follower, &all->news))
		all->must_list = true;
	vec_for_each(task, &all->news)
		handle(all, task);
	if (all->must_list) {
		failed = cover_all(all);
		/* A process that has left the cgroup must lose its breakpoints now. */
		if (all->retired.count)
			worker_wait(all->closer);
	}
	if (failed)
		follower_count_failure(all->follower, failed);
	if (all->retired.count && worker_is_idle(all->closer)) {
		all->closing = all->retired;
		all->retired = (uprobe_link_list){};
		worker_start(all->closer);
	}
}

struct per_process *per_process_create(void)
{
	return NEW(struct per_process);
}

int per_process_add(struct per_process *all, const struct breakpoint_set *set)
{
	struct breakpoint_set copy = {
		.binary = fcntl(set->binary, F_DUPFD_CLOEXEC, 0),
		.program = fcntl(set->program, F_DUPFD_CLOEXEC, 0),
		.uretprobe = set->uretprobe,
		.multi = set->multi,
	};

	vec_for_each(breakpoint, &set->breakpoints)
		vec_push(&copy.breakpoints, *breakpoint);
	vec_push(&all->sets, copy);
	if (copy.binary < 0 || copy.program < 0)
		return -1;
	if (set->multi || !set->uretprobe)
		return 0;
	/* A uretprobe's event runs its program for all processes, so only one may have it. */
	guard_close(&vec_last(&all->sets)->program);
	return attach(all, set, NO_LIVE_TASK, &all->return_links);
}

int per_process_start(struct per_process *all, struct follower *follower, struct error *err)
{
	u32 failed;

	all->follower = follower;
	all->closer = worker_create(close_retired, all);
	if (!all->closer)
		return fail_errno(err, "cannot start a thread");
	if (follower_listen(follower, err))
		return -1;
	failed = cover_all(all);
	if (failed)
		return fail_errno(err, "cannot put uprobes in task %u", failed);
	return follower_start(follower, react, all, err);
}

void per_process_free(struct per_process *all)
{
	if (!all)
		return;
	forget_unlisted(all);
	table_free(&all->processes, NULL);
	retire(all, &all->return_links);
	uprobe_links_close(&all->retired);
	worker_free(all->closer);
	vec_for_each(set, &all->sets) {
		guard_close(&set->binary);
		guard_close(&set->program);
		vec_free(&set->breakpoints);
	}
	vec_free(&all->sets);
	vec_free(&all->news);
	free(all);
}
