#include "timeline/spans/path/follower.h"

#include "base/alloc.h"

const struct interned *follower_stack(struct follower *follower, u32 number)
{
	struct join *join = follower->join;
	const struct interned *stack = table_get(&follower->stacks, number);

	if (!stack) {
		stack = functions_stack(follower->functions,
					dictionary_stack(join->journals.dictionary, number));
		table_put(&follower->stacks, number, (void *)stack);
	}
	return stack->size ? stack : NULL;
}

const struct interned *follower_present_stack(struct follower *follower,
					      const struct subject *subject)
{
	return functions_stack(follower->functions, kept_stack_get(&subject->left_at));
}

const struct journal_source *follower_source(const struct follower *follower,
					     const struct journal_entry *entry)
{
	return dictionary_source(follower->join->journals.dictionary, entry->source);
}

struct activity follower_activity(struct follower *follower, const struct journal_entry *entry)
{
	const struct journal_source *source = follower_source(follower, entry);
	struct activity activity = {
		.thread = { source->pid, .tid = source->tid },
		.state = entry->state,
		.stack = follower_stack(follower, entry->stack),
		.waker_stack = follower_stack(follower, entry->waker_stack),
	};

	memcpy(activity.thread.comm, source->comm, sizeof(source->comm));
	/* Not by entry->samples: a cut can leave an entry of samples with none. */
	if (!source->event)
		memcpy(&activity.cause, source->body, source->body_size);
	return activity;
}

struct runner *follower_runner(struct follower *follower, u32 tid)
{
	struct runner *runner = table_get(&follower->runners, tid);

	if (!runner)
		table_put(&follower->runners, tid, runner = NEW(struct runner));
	return runner;
}

void follower_give_stack(struct follower *follower, struct path_step *step,
			 const struct interned *stack)
{
	struct activity activity = *step->activity;

	activity.stack = stack;
	step->activity = path_activity(follower->path, &activity);
}

void follower_spread_sample(struct follower *follower, struct runner *runner, bool newest)
{
	const size_t count = runner->unsampled.count;
	u64 left = follower->join->events.sample_gap_ns * PERIODS_PER_SAMPLE_MAX ?: UINT64_MAX;

	for (size_t i = 0; i < count; i++) {
		const size_t index = runner->unsampled.items[newest ? count - 1 - i : i];
		struct path_step *step = &follower->path->steps.items[index];

		if (step->ns > left)
			break;
		left -= step->ns;
		follower_give_stack(follower, step, runner->last_sample);
	}
	runner->unsampled.count = 0;
}

void follower_finish(struct follower *follower)
{
	table_for_each(slot, &follower->runners) {
		struct runner *runner = slot->value;

		if (runner->last_sample)
			follower_spread_sample(follower, runner, false);
		vec_free(&runner->unsampled);
	}
	table_free(&follower->runners, free);
	table_free(&follower->retries, free);
	table_free(&follower->stacks, NULL);
	path_merge_steps(follower->path);
}
