#include "timeline/spans/path/follow.h"

#include "timeline/spans/path/walk.h"

/* How many of the journals' entries follow_wait() may read before it estimates. */
#define ENTRIES_AT_FIRST 500000
#define ENTRIES_PER_WAIT 32

/* Each new process has its functions at new addresses, so these would pile up. */
#define WAIT_STACKS_KEPT 4096

#define PART_NS (10 * NS_PER_MS)
#define PARTS_MIN 8
#define PARTS_MAX 1024
#define SAMPLE_REACH 1024 /* in entries */

void follow_path(struct join *join, struct subject *subject, u64 from, u64 until,
		 struct critical_path *path)
{
	struct follower follower = { join, &join->functions, path, until,
				     .entries_left = UINT64_MAX };

	walk_visit(&follower, (struct visit){ subject, .from = from, .until = until });
	follower_finish(&follower);
}

static const struct interned *next_sample(struct follower *follower, u32 tid, u64 time)
{
	const struct subject *subject = table_get(&follower->join->subjects, tid);
	const struct journal *journal = subject ? subject->journal : NULL;
	const size_t first = journal ? journal_find(journal, time) : 0;

	for (size_t at = first; journal && at < MIN(journal->entries.count, first + SAMPLE_REACH);
	     at++)
		if (join_divides_time(follower->join, &journal->entries.items[at]))
			return follower_stack(follower, journal->entries.items[at].stack);
	return NULL;
}

/* Each of some equal parts is taken to be like one instant in it, which a hash picks. */
static void estimate(struct follower *follower, struct subject *subject, u64 from, u64 until)
{
	u64 parts = MIN(MAX((until - from) / PART_NS, PARTS_MIN), PARTS_MAX);

	for (parts = MIN(parts, until - from); parts; parts--) {
		const u64 ns = (until - from) / parts;
		const u64 instant = from + hash_bytes(&from, sizeof(from)) % ns;
		struct path_step *step;

		walk_visit(follower,
			   (struct visit){ subject, .from = instant, .until = instant + 1 });
		step = vec_last(&follower->path->steps);
		*step = (struct path_step){ from, ns, step->activity };
		if (step->activity->state == THREAD_RUNNING && !step->activity->stack)
			follower_give_stack(
				follower, step,
				next_sample(follower, step->activity->thread.tid, instant));
		table_for_each(slot, &follower->runners)
			((struct runner *)slot->value)->unsampled.count = 0;
		from += ns;
	}
}

void follow_wait(struct join *join, struct subject *subject, u64 from, u64 until,
		 struct critical_path *path)
{
	const u64 allowed = ENTRIES_AT_FIRST + ENTRIES_PER_WAIT * ++join->waits_followed -
			    join->entries_followed;
	struct functions *functions = &join->wait_functions;
	struct follower follower = { join, functions, path, join->now, .entries_left = allowed };

	if (functions->stacks.entries.count > WAIT_STACKS_KEPT)
		functions_free(functions);
	walk_visit(&follower, (struct visit){ subject, .from = from, .until = until });
	join->entries_followed += allowed - follower.entries_left;
	follower_finish(&follower);
	if (follower.entries_left)
		return;
	path->steps.count = 0;
	follower =
		(struct follower){ join, functions, path, join->now, .entries_left = UINT64_MAX };
	estimate(&follower, subject, from, until);
	follower_finish(&follower);
}
