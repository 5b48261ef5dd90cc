#include "timeline/spans/threads/states.h"

#include "records/stream/private.h"
#include "timeline/spans/accounts.h"

/* An NMI can still sample a thread this long after its switch-out record. */
#define SWITCH_SLACK_NS (50 * NS_PER_US)

struct subject *states_subject(struct join *join, u32 id, u64 time)
{
	struct subject *subject = table_get(&join->subjects, id);

	if (!subject) {
		subject = subject_create(id, time);
		table_put(&join->subjects, id, subject);
	}
	return subject;
}

/*
 * An exited thread's way out is kept for whoever waits for it. But no record may tell where that
 * ends, so a span must not count it.
 */
static bool stays_unseen(const struct subject *subject)
{
	return subject->exited && subject->open.count;
}

/* The thread of a record, or NULL if it is not followed. */
static struct subject *thread_of(struct join *join, const struct moment *moment)
{
	const u32 tid = moment->record->tid;
	struct subject *subject;

	/* Thread 0 is every CPU's idle task, and every task outside our pid namespace. */
	if (!join->timed || !tid || tid == NO_TASK)
		return NULL;
	subject = states_subject(join, tid, join->now);
	subject_identify(subject, moment);
	return stays_unseen(subject) ? NULL : subject;
}

struct subject *states_running_thread(struct join *join, const struct moment *moment)
{
	struct subject *subject = thread_of(join, moment);

	if (!subject || subject->state == THREAD_RUNNING)
		return subject;
	/* An unseen one has run since the start, or we would have seen a switch. */
	if (subject->state == THREAD_UNSEEN)
		subject->state = THREAD_RUNNING;
	else if (moment->record->time > subject->since + SWITCH_SLACK_NS)
		accounts_change_state(join, subject, THREAD_RUNNING); /* its switch was lost */
	return subject;
}

static void take_wakeup(struct join *join, const struct moment *moment)
{
	struct subject *subject = table_get(&join->subjects, moment->record->tid), *waker;
	struct stack stack;

	if (!subject)
		return;
	subject->woken_early = subject->state == THREAD_RUNNING;
	if (subject->state != THREAD_BLOCKED)
		return;
	subject->cause = wakers_explain(&join->wakers, moment, &stack);
	kept_stack_set(&subject->waker_stack, stack);
	waker = subject->cause.in_target ? table_get(&join->subjects, subject->cause.task.tid) :
					   NULL;
	subject->cause.follows_work = subject->cause.kind && subject->has_woken;
	subject->has_woken = false;
	if (waker)
		waker->has_woken = true;
	if (waker && waker->state == THREAD_UNSEEN && !stays_unseen(waker))
		waker->state = THREAD_RUNNING;
	accounts_change_state(join, subject, THREAD_WAITING);
}

/* As it gets a CPU. A thread that was woken on its way off the last one has been runnable since. */
static void end_wait(struct subject *subject)
{
	if (subject->woken_early && subject->state == THREAD_BLOCKED)
		subject->state = THREAD_WAITING;
	/* Only now do we know that it is followed too. It has waited for its first turn. */
	if (subject->is_newborn && subject->state == THREAD_UNSEEN)
		subject->state = THREAD_WAITING;
	subject->woken_early = subject->is_newborn = false;
}

static void take_run_delay(struct join *join, u32 tid, const struct run_delay_body *delay)
{
	struct subject *subject = table_get(&join->subjects, tid);

	if (!subject || !delay)
		return;
	end_wait(subject);
	if (subject->state == THREAD_WAITING)
		subject->cause = wakers_explain_delay(delay);
}

static enum thread_state state_after(const struct record *record)
{
	if (record->private_kind == PRIVATE_ASLEEP)
		return THREAD_BLOCKED;
	if (!(record->header->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return THREAD_RUNNING;
	return record->header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_WAITING :
									    THREAD_BLOCKED;
}

void states_take_scheduling(struct join *join, const struct moment *moment)
{
	enum thread_state state;
	struct subject *subject;

	if (moment->record->private_kind == PRIVATE_WAKEUP) {
		take_wakeup(join, moment);
		return;
	}
	if (moment->record->private_kind == PRIVATE_RUN_DELAY) {
		take_run_delay(join, moment->record->tid, run_delay_in(moment->record));
		return;
	}
	state = state_after(moment->record);
	subject = state == THREAD_RUNNING ? thread_of(join, moment) :
					    states_running_thread(join, moment);
	if (!subject)
		return;
	if (state == THREAD_RUNNING)
		end_wait(subject);
	accounts_change_state(join, subject, state);
}

static void forget_if_exited(struct join *join, u32 tid)
{
	struct subject *subject = table_get(&join->subjects, tid);

	if (subject && subject->exited && !subject->open.count) {
		accounts_close(join, subject);
		subject_free(table_remove(&join->subjects, tid), &join->journals);
	} else if (subject) {
		subject->exited = false;
	}
}

/* A thread switches out once more after its EXIT record. That must not count as blocking. */
static void take_exit(struct join *join, u32 tid)
{
	u32 *oldest = &join->exited[join->exits++ % SUBJECTS_KEPT];
	struct subject *subject;

	forget_if_exited(join, *oldest);
	*oldest = tid;
	subject = states_subject(join, tid, join->now);
	accounts_part(join, subject);
	accounts_change_state(join, subject, THREAD_UNSEEN);
	accounts_close(join, subject);
	subject->exited = true;
}

static void take_fork(struct join *join, const struct task_body *task)
{
	const struct subject *parent;
	struct subject *child;

	forget_if_exited(join, task->tid);
	parent = table_get(&join->subjects, task->parent_tid);
	if (!parent || parent->state != THREAD_RUNNING || !task->tid)
		return;
	child = states_subject(join, task->tid, join->now);
	child->is_newborn = true;
	child->maker = (struct wait_cause){ WAIT_THREAD, true,
					    .task = { parent->pid, .tid = parent->tid } };
	memcpy(child->maker.task.comm, parent->comm, sizeof(parent->comm));
}

/* The thread that calls exec and the main one, which has exited, swap ids, as in the kernel. */
static void swap_ids(struct join *join, u32 pid, u32 former_tid)
{
	struct subject *caller = states_subject(join, former_tid, join->now);
	struct subject *leader = states_subject(join, pid, join->now);

	table_put(&join->subjects, pid, caller);
	table_put(&join->subjects, former_tid, leader);
	caller->tid = pid;
	caller->former_tid = former_tid;
	take_exit(join, former_tid);
}

/* The exec of a set-uid program sends an EXIT record. Its mappings show that it runs on. */
static void take_mapping(struct join *join, u32 tid)
{
	struct subject *subject = table_get(&join->subjects, tid);

	if (!subject || !subject->exited)
		return;
	subject->exited = false;
	accounts_change_state(join, subject, THREAD_RUNNING);
}

void states_take_sideband(struct join *join, const struct record *record)
{
	const struct task_body *task = record->body;
	const struct comm_body *comm = record->body;
	u32 former_tid;

	if (join->options->scope != SCOPE_THREAD)
		return;
	former_tid = execs_apply(&join->execs, record);
	if (former_tid)
		swap_ids(join, comm->pid, former_tid);
	else if (record->header->type == PERF_RECORD_MMAP2)
		take_mapping(join, record->tid);
	else if (record->header->type == PERF_RECORD_EXIT)
		take_exit(join, task->tid);
	else if (record->header->type == PERF_RECORD_FORK)
		take_fork(join, task);
}
