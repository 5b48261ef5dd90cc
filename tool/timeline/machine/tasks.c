#include "timeline/machine/tasks.h"

#include <string.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "records/stream/details.h"

struct command_line {
	u32 owners;
	char text[];
};

static void put_command_line(struct command_line *line)
{
	if (line && !--line->owners)
		free(line);
}

static void keep_era(struct tasks *tasks, const struct process *process, u64 until)
{
	history_keep(&tasks->history, process->pid,
		     &(struct era){ process->mappings, process->born, until });
}

/* Removes a process from the table. Threads whose EXIT was lost may still point at it. */
static void end_process(struct tasks *tasks, struct process *process, u64 time)
{
	table_remove(&tasks->processes, process->pid);
	keep_era(tasks, process, time);
	range_map_free(&process->mappings);
	range_map_free(&process->before_exec);
	range_map_free(&process->file_data);
	refcount_put(TAKE(process->jit));
	put_command_line(TAKE(process->command_line));
}

static void leave_process(struct tasks *tasks, struct process *process)
{
	if (!process || --process->threads)
		return;
	/* Not the time of its own exit: a task runs on after its EXIT record. */
	if (tasks_find_process(tasks, process->pid) == process)
		end_process(tasks, process, tasks->last_exit);
	free(process);
}

/* The living thread `tid`, as a member of `pid`. Either is made if need be. */
static struct thread *thread_in(struct tasks *tasks, u32 pid, u32 tid)
{
	struct process *process = tasks_find_process(tasks, pid);
	struct thread *thread = table_get(&tasks->threads, tid);

	if (!process) {
		process = NEW(struct process);
		process->pid = pid;
		table_put(&tasks->processes, pid, process);
	}
	if (!thread) {
		thread = NEW(struct thread);
		table_put(&tasks->threads, tid, thread);
	}
	process->threads++;
	leave_process(tasks, thread->process);
	thread->process = process;
	thread->exit_number = 0;
	return thread;
}

struct process *tasks_process(struct tasks *tasks, u32 pid)
{
	struct process *process = tasks_find_process(tasks, pid);

	return process ? process : thread_in(tasks, pid, pid)->process;
}

static void inherit(struct process *child, const struct process *parent)
{
	child->mappings = range_map_copy(&parent->mappings);
	child->file_data = range_map_copy(&parent->file_data);
	child->version = parent->version;
	child->command_line = parent->command_line;
	if (child->command_line)
		child->command_line->owners++;
}

void tasks_fork(struct tasks *tasks, const struct task_body *fork, bool inherits, u64 time)
{
	const bool is_process = fork->pid != fork->parent_pid && fork->pid == fork->tid;
	struct process *former = tasks_find_process(tasks, fork->pid);
	const struct process *parent;
	const struct thread *creator;
	struct thread *thread;

	if (is_process && former)
		end_process(tasks, former, time);
	thread = thread_in(tasks, fork->pid, fork->tid);
	if (is_process && inherits)
		thread->process->born = time;
	creator = table_get(&tasks->threads, fork->parent_tid);
	thread->has_comm = creator && creator->has_comm;
	if (thread->has_comm)
		memmove(thread->comm, creator->comm, THREAD_COMM_MAX);
	parent = tasks_find_process(tasks, fork->parent_pid);
	if (is_process && inherits && parent)
		inherit(thread->process, parent);
}

void tasks_exec(struct tasks *tasks, u32 pid, u64 time)
{
	struct process *process = tasks_process(tasks, pid);

	keep_era(tasks, process, time);
	process->born = time;
	range_map_free(&process->before_exec);
	range_map_free(&process->file_data);
	process->before_exec.root = TAKE(process->mappings.root);
	process->version = 0;
	refcount_put(TAKE(process->jit));
	put_command_line(TAKE(process->command_line));
}

/* Forgets the thread of an exit, unless its id has been used again. */
static void forget_exited(struct tasks *tasks, u64 exit_number)
{
	const u32 tid = tasks->exited[exit_number % EXITED_TASKS_KEPT];
	struct thread *thread = table_get(&tasks->threads, tid);

	if (!thread || thread->exit_number != exit_number)
		return;
	leave_process(tasks, thread->process);
	free(table_remove(&tasks->threads, tid));
}

void tasks_exit(struct tasks *tasks, u32 tid, u64 time)
{
	struct thread *thread = table_get(&tasks->threads, tid);

	if (!thread || thread->exit_number)
		return;
	tasks->last_exit = time;
	thread->exit_number = ++tasks->exits;
	if (tasks->exits > EXITED_TASKS_KEPT)
		forget_exited(tasks, tasks->exits - EXITED_TASKS_KEPT);
	tasks->exited[tasks->exits % EXITED_TASKS_KEPT] = tid;
}

void tasks_forget_exited(struct tasks *tasks)
{
	for (u64 exit = tasks->exits - MIN(tasks->exits, EXITED_TASKS_KEPT) + 1;
	     exit <= tasks->stale_exits; exit++)
		forget_exited(tasks, exit);
	tasks->stale_exits = tasks->exits;
}

void tasks_revive(struct tasks *tasks, u32 tid)
{
	struct thread *thread = table_get(&tasks->threads, tid);

	if (thread)
		thread->exit_number = 0;
}

void tasks_rename(struct tasks *tasks, const struct comm_body *comm)
{
	struct thread *thread = thread_in(tasks, comm->pid, comm->tid);

	thread->has_comm = true;
	strncpy(thread->comm, comm->comm, THREAD_COMM_MAX);
}

/*
 * The kernel reports a mapping again when it grows, and a plugin may come back to its place. That
 * replaces nothing, and *since is lowered to when the same code was first there.
 */
static bool replaces_code(const struct process *process, const struct range *range, u64 *since)
{
	for (const struct range *old = range_map_from(&process->mappings, range->start);
	     old && old->start < range->end; old = range_map_from(&process->mappings, old->end)) {
		if (!range_is_like(old, range))
			return true;
		*since = MIN(*since, old->since);
	}
	return false;
}

void tasks_map(struct tasks *tasks, struct process *process, struct range range, u64 time)
{
	u64 since = time;

	if (replaces_code(process, &range, &since)) {
		process->replaced_at = MAX(process->replaced_at, time);
		keep_era(tasks, process, time ? time - 1 : 0);
		since = time;
	}
	if (tasks->history.enabled)
		range.since = since;
	range_map_set(&process->mappings, range);
	process->version = ++tasks->versions;
}

void tasks_forget_mappings(struct tasks *tasks, u64 time)
{
	table_for_each(slot, &tasks->processes) {
		struct process *process = slot->value;

		if (process->mappings.root)
			keep_era(tasks, process, time);
		range_map_free(&process->mappings);
		range_map_free(&process->before_exec);
		process->version = 0;
	}
}

const struct range *tasks_find_range(const struct tasks *tasks, u32 pid, u64 time, u64 address)
{
	const struct process *process = tasks_find_process(tasks, pid);

	return history_find(&tasks->history, pid,
			    process ? &(struct era){ process->mappings, process->born, 0 } : NULL,
			    time, address);
}

void tasks_hold_era(struct tasks *tasks, u32 pid, u64 time)
{
	const struct process *process = tasks_find_process(tasks, pid);

	history_hold(&tasks->history, pid,
		     process ? &(struct era){ process->mappings, process->born, 0 } : NULL, time);
}

void tasks_set_command_line(struct tasks *tasks, u32 pid, const char *arguments, size_t size)
{
	struct process *process = tasks_process(tasks, pid);
	struct command_line *line;

	size = MIN(size, CMDLINE_MAX);
	while (size && !arguments[size - 1])
		size--;
	put_command_line(TAKE(process->command_line));
	if (!size)
		return;
	line = process->command_line = xcalloc(1, sizeof(*line) + size + 1);
	line->owners = 1;
	for (size_t i = 0; i < size; i++)
		line->text[i] = arguments[i] ? arguments[i] : ' ';
}

const char *tasks_command_line(const struct tasks *tasks, u32 pid)
{
	const struct process *process = tasks_find_process(tasks, pid);

	return process && process->command_line ? process->command_line->text : NULL;
}

void tasks_free(struct tasks *tasks)
{
	tasks->history.enabled = false;
	table_for_each(slot, &tasks->threads)
		leave_process(tasks, ((struct thread *)slot->value)->process);
	table_free(&tasks->threads, free);
	table_free(&tasks->processes, NULL);
	history_free(&tasks->history);
}
