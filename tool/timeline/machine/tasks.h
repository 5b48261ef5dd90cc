/* Threads and processes: their names, arguments and mappings. All zeroes has none. */
#pragma once

#include "records/stream/layouts.h"
#include "timeline/machine/history.h"

/* A thread runs on after its EXIT record, so this many of the last to exit are kept. */
#define EXITED_TASKS_KEPT 4096

#define THREAD_COMM_MAX 16

struct process {
	u32 pid;
	u32 threads;
	struct range_map mappings;    /* of dsos */
	u64 version;		      /* equal for equal mappings; 0 if there are none */
	struct range_map before_exec; /* the thread's user registers point there during exec */
	struct range_map
		file_data;    /* of data_files: we name nothing by them, but perf needs them */
	struct refcount *jit; /* its dso for anonymous code, or NULL */
	struct command_line *command_line;
	u64 born;	 /* at its fork or last exec; 0 if that was before the stream */
	u64 replaced_at; /* when a mapping last took the place of other code, or 0 */
};

struct thread {
	struct process *process;
	u64 exit_number; /* counts from 1; 0 while it lives */
	bool has_comm;
	char comm[THREAD_COMM_MAX + 1];
};

struct tasks {
	struct table threads, processes;
	struct history history;
	u64 versions, exits;
	u64 stale_exits;	       /* `exits` at the last tasks_forget_exited() */
	u64 last_exit;		       /* its time */
	u32 exited[EXITED_TASKS_KEPT]; /* tids, in a ring */
};

static inline struct process *tasks_find_process(const struct tasks *tasks, u32 pid)
{
	return table_get(&tasks->processes, pid);
}

/* Creates the process if its FORK record was never seen. */
struct process *tasks_process(struct tasks *tasks, u32 pid);

/* `inherits` is false for the FORK records that perf synthesizes for existing processes. */
void tasks_fork(struct tasks *tasks, const struct task_body *fork, bool inherits, u64 time);
void tasks_exec(struct tasks *tasks, u32 pid, u64 time);
void tasks_exit(struct tasks *tasks, u32 tid, u64 time);

/* Forgets the threads that had exited by the previous call. */
void tasks_forget_exited(struct tasks *tasks);

/* The exec of a set-uid program sends an EXIT record, and then maps the program. */
void tasks_revive(struct tasks *tasks, u32 tid);

void tasks_rename(struct tasks *tasks, const struct comm_body *comm);
void tasks_map(struct tasks *tasks, struct process *process, struct range range, u64 time);
void tasks_forget_mappings(struct tasks *tasks, u64 time);

/* As history_hold(). */
void tasks_hold_era(struct tasks *tasks, u32 pid, u64 time);

/* As history_find(). */
const struct range *tasks_find_range(const struct tasks *tasks, u32 pid, u64 time, u64 address);

/* `arguments` are each ended by a NUL. */
void tasks_set_command_line(struct tasks *tasks, u32 pid, const char *arguments, size_t size);

/* Both NULL if unknown. */
static inline const char *tasks_comm(const struct tasks *tasks, u32 tid)
{
	const struct thread *thread = table_get(&tasks->threads, tid);

	return thread && thread->has_comm ? thread->comm : NULL;
}

const char *tasks_command_line(const struct tasks *tasks, u32 pid);

void tasks_free(struct tasks *tasks);
