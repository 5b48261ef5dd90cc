#include "probes/planting/inherited.h"

#include <sched.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/files/file_limit.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "kernel/events/perf_event.h"
#include "kernel/features.h"

/* Tasks that are not covered yet may fork meanwhile, so looking goes in rounds. */
#define MAX_ROUNDS 16

/* How many groups may belong to tasks that have gone, beyond as many as there are live ones. */
#define SPARE_GROUPS 32

/*
 * One task's events: a leader that stays disabled, so that none is ever scheduled, and the rest.
 * Close the leader first. An exiting task frees its copy of that last, so this waits until the task
 * has let go of every definition, which may then be removed.
 */
struct group {
	u32 tid;
	VEC(int) events;
};

typedef VEC(struct group) group_list;

/* A task that was unprobed since then, or would have been if `witness` has exited. */
struct doubt {
	u64 since;
	u32 witness;
};

struct inherited {
	const definition_list *definitions;
	struct follower *follower;
	struct follower_state *state;
	bool threads_only; /* child processes inherit nothing */
	bool defers;	   /* opening an event plants nothing in the mappings that exist */

	group_list inheritable, own;
	size_t inheritable_limit, own_limit;
	u32 oldest_generation; /* of those still open */
	u64 renewed_at;

	news_list news;
	VEC(struct doubt) doubts;
	bool must_list, must_renew;
};

static void close_group(struct group *group)
{
	vec_for_each(event, &group->events)
		guard_close(event);
	vec_free(&group->events);
}

static void close_groups(group_list *groups)
{
	vec_for_each(group, groups)
		close_group(group);
	vec_free(groups);
}

static int add_event(struct group *group, const struct perf_event_attr *attr)
{
	const int leader = group->events.count ? group->events.items[0] : -1;
	struct error ignored;
	int event;

	do
		event = (int)syscall(SYS_perf_event_open, attr, group->tid, -1, leader,
				     PERF_FLAG_FD_CLOEXEC);
	while (event < 0 && errno == EMFILE &&
	       !file_limit_require(2 * sysconf(_SC_OPEN_MAX), &ignored));
	if (event >= 0)
		vec_push(&group->events, event);
	return event < 0 ? -1 : 0;
}

static struct perf_event_attr dummy_attr(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(struct perf_event_attr),
					 .config = PERF_COUNT_SW_DUMMY,
					 .disabled = 1 };
}

static int open_group(struct inherited *inherited, u32 tid, bool own)
{
	const struct follower_state *state = inherited->state;
	struct perf_event_attr attr = dummy_attr();
	struct group group = { .tid = tid };
	int result;

	attr.inherit = !own;
	attr.inherit_thread = !own && inherited->threads_only;
	if (!state->needs_own)
		attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	result = add_event(&group, &attr);
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.sample_type = 0;
	attr.enable_on_exec = inherited->defers;
	for (size_t i = 0; !result && i < inherited->definitions->count; i++) {
		attr.config = inherited->definitions->items[i].id;
		/* Whoever has the last has them all. */
		if (i + 1 == inherited->definitions->count)
			attr.config1 = state->tag | (own ? TAG_OWN : 0);
		result = add_event(&group, &attr);
	}
	if (result)
		close_group(&group);
	else
		vec_push(own ? &inherited->own : &inherited->inheritable, group);
	return result;
}

/* Opens what the task lacks. Sets errno, to ESRCH if it has gone. */
static int cover(struct inherited *inherited, const struct task_news *task)
{
	const struct follower_state *state = inherited->state;

	errno = EREMOTE;
	if (!task->tid)
		return -1;
	if (state->needs_own && !(task->flags & TASK_HAS_OWN) &&
	    open_group(inherited, task->tid, true))
		return -1;
	if (task->generation == TAG_GENERATION(state->tag))
		return 0;
	return open_group(inherited, task->tid, false);
}

/* Returns the id of a task that could not be covered, with errno set, or 0. */
static u32 cover_all(struct inherited *inherited)
{
	bool again = true;
	u32 failed = 0;
	int cause = 0;

	inherited->must_list = false;
	for (int round = 0; again && round < MAX_ROUNDS; round++) {
		if (follower_list(inherited->follower, &inherited->news))
			return getpid();
		again = false;
		vec_for_each(task, &inherited->news) {
			const bool current =
				task->generation == TAG_GENERATION(inherited->state->tag);

			if (!(task->flags & TASK_WANTED)) {
				inherited->must_renew |= current;
			} else if (!cover(inherited, task) || errno == ESRCH) {
				again |= !current;
			} else {
				failed = task->tid;
				cause = errno;
			}
		}
	}
	errno = cause;
	return failed;
}

static void add_doubt(struct inherited *inherited, u64 since, u32 witness)
{
	vec_push(&inherited->doubts, (struct doubt){ since, witness });
}

static void handle(struct inherited *inherited, const struct task_news *task)
{
	const bool had_probes = task->generation >= inherited->oldest_generation;
	const u64 since = task->generation ? MAX(task->time, inherited->renewed_at) : task->time;
	int result;

	inherited->must_list |= task->kind == NEWS_MOVE;
	if (!(task->flags & TASK_WANTED)) {
		inherited->must_renew |= had_probes;
		return;
	}
	result = cover(inherited, task);
	if (result && errno != ESRCH) {
		follower_count_failure(inherited->follower, task->tid);
	} else if (!had_probes && !result) {
		follower_count_gap(inherited->follower, since);
	} else if (!had_probes) {
		add_doubt(inherited, since, task->tid); /* it may have left threads behind */
	} else if (inherited->state->needs_own && task->flags & TASK_SWAPPABLE) {
		add_doubt(inherited, task->time, task->tid);
		add_doubt(inherited, task->time, task->parent_tid);
	}
}

static void handle_news(struct inherited *inherited)
{
	for (int round = 0; round < MAX_ROUNDS; round++) {
		if (!follower_take(inherited->follower, &inherited->news))
			inherited->must_list = true;
		if (!inherited->news.count)
			return;
		vec_for_each(task, &inherited->news)
			handle(inherited, task);
		if (follower_is_halting(inherited->follower))
			return;
	}
}

/* It fails from the moment that the task gives up its events, well before it is gone. */
static bool still_has_events(u32 tid)
{
	const struct perf_event_attr attr = dummy_attr();
	AUTO_CLOSE int event = perf_open(&attr, (int)tid, -1, 0);

	return event >= 0;
}

/* Everyone has events of their own by now, so a later exit harms nobody. */
static void settle_doubts(struct inherited *inherited)
{
	u64 counted = 0;

	vec_for_each(doubt, &inherited->doubts) {
		if (doubt->since == counted || still_has_events(doubt->witness))
			continue;
		follower_count_gap(inherited->follower, doubt->since);
		counted = doubt->since;
	}
	inherited->doubts.count = 0;
}

static void cover_or_count(struct inherited *inherited)
{
	const u32 failed = cover_all(inherited);

	if (failed)
		follower_count_failure(inherited->follower, failed);
}

static void set_limits(struct inherited *inherited)
{
	inherited->inheritable_limit = 2 * inherited->inheritable.count + SPARE_GROUPS;
	inherited->own_limit = 2 * inherited->own.count + SPARE_GROUPS;
}

static void next_generation(struct inherited *inherited)
{
	__atomic_add_fetch(&inherited->state->tag, TAG_OWN << 1, __ATOMIC_SEQ_CST);
}

/* The new events are in place before the old ones go, so those who stay miss nothing. */
static void renew(struct inherited *inherited)
{
	group_list inheritable = inherited->inheritable, own = inherited->own;

	inherited->inheritable = inherited->own = (group_list){};
	inherited->must_renew = false;
	next_generation(inherited);
	cover_or_count(inherited);
	handle_news(inherited);
	inherited->renewed_at = monotonic_ns();
	inherited->oldest_generation = TAG_GENERATION(inherited->state->tag);
	close_groups(&inheritable);
	close_groups(&own);
	set_limits(inherited);
}

/* The kernel walks past the events of dead tasks at each hit. */
static void close_own_of_dead(struct inherited *inherited)
{
	size_t kept = 0;

	vec_for_each(group, &inherited->own) {
		if (sched_getscheduler((pid_t)group->tid) < 0 && errno == ESRCH)
			close_group(group);
		else
			inherited->own.items[kept++] = *group;
	}
	inherited->own.count = kept;
	inherited->own_limit = 2 * kept + SPARE_GROUPS;
}

static void react(void *context)
{
	struct inherited *inherited = context;

	do {
		handle_news(inherited);
		if (inherited->must_list)
			cover_or_count(inherited);
		settle_doubts(inherited);
		if (follower_is_halting(inherited->follower))
			return;
		/* Only this frees a dead task's events, since its children may still need them. */
		if (inherited->must_renew ||
		    inherited->inheritable.count > inherited->inheritable_limit)
			renew(inherited);
	} while (inherited->must_list || inherited->must_renew || inherited->doubts.count);
	if (inherited->own.count > inherited->own_limit)
		close_own_of_dead(inherited);
}

struct inherited *inherited_create(const definition_list *definitions, struct follower *follower,
				   u32 janitor, bool threads_only)
{
	struct inherited *inherited = NEW(struct inherited);

	inherited->definitions = definitions;
	inherited->follower = follower;
	inherited->threads_only = threads_only;
	inherited->oldest_generation = 1;
	inherited->state = follower_state(follower);
	/* No other run's first definition has this id. */
	inherited->state->tag = (0xb71c0000 + definitions->items[0].id) << 32 | TAG_OWN << 1;
	inherited->state->janitor = janitor;
	inherited->state->needs_own = !kernel_has(FEATURE_UNSWAPPED_INHERIT);
	return inherited;
}

/*
 * The first event for an address space makes the kernel visit, for each breakpoint, every process
 * that maps the file, and plant it in those that have an event. Deferring that for the target, and
 * provoking it with the janitor, makes one such pass do for all.
 */
static int plant_deferred(struct inherited *inherited)
{
	if (open_group(inherited, inherited->state->janitor, true))
		return -1;
	close_group(vec_last(&inherited->own));
	inherited->own.count--;
	return 0;
}

/* The janitor may have such a file mapped, and must not get its breakpoints. */
static bool has_32_bit_file(const definition_list *definitions)
{
	vec_for_each(definition, definitions)
		if (definition->is_32_bit)
			return true;
	return false;
}

int inherited_start(struct inherited *inherited, bool before_exec, struct error *err)
{
	const bool by_janitor = !before_exec && !has_32_bit_file(inherited->definitions);
	u32 failed;

	if (follower_listen(inherited->follower, err))
		return -1;
	inherited->defers = before_exec || by_janitor;
	failed = cover_all(inherited);
	inherited->defers = false;
	if (failed)
		return fail_errno(err, "cannot put uprobes in task %u", failed);
	if (by_janitor && plant_deferred(inherited))
		return fail_errno(err, "cannot put uprobes in the target");
	set_limits(inherited);
	return follower_start(inherited->follower, react, inherited, err);
}

size_t inherited_count_processes(struct inherited *inherited)
{
	size_t count = 0;

	follower_halt(inherited->follower);
	/* Only tasks that lack the current generation are listed. */
	next_generation(inherited);
	follower_list(inherited->follower, &inherited->news);
	vec_for_each(task, &inherited->news)
		count += task->tid == task->pid;
	return count;
}

static void give_events(group_list *groups, u32_list *events)
{
	vec_for_each(group, groups) {
		vec_for_each(event, &group->events)
			vec_push(events, *event);
		vec_free(&group->events);
	}
	vec_free(groups);
}

void inherited_free(struct inherited *inherited, u32_list *events)
{
	follower_halt(inherited->follower);
	give_events(&inherited->own, events);
	give_events(&inherited->inheritable, events);
	vec_free(&inherited->news);
	vec_free(&inherited->doubts);
	free(inherited);
}
