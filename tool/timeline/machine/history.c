#include "timeline/machine/history.h"

#include <string.h>

#include "base/alloc.h"
#include "base/containers/vec.h"
#include "records/stream/private.h"

/* The eras of one pid, in order of time. Those before `first` are forgotten. */
struct past {
	VEC(struct era) eras;
	size_t first;
};

static const struct era *oldest_era(const struct history *history)
{
	const struct past *past =
		table_get(&history->by_pid, history->pids[history->oldest % ERAS_MAX]);

	return &past->eras.items[past->first];
}

static void forget_oldest(struct history *history)
{
	const u32 pid = history->pids[history->oldest++ % ERAS_MAX];
	struct past *past = table_get(&history->by_pid, pid);
	const size_t left = past->eras.count - past->first - 1;

	range_map_free(&past->eras.items[past->first++].ranges);
	if (!left) {
		vec_free(&past->eras);
		free(table_remove(&history->by_pid, pid));
	} else if (past->first > left) {
		memmove(past->eras.items, past->eras.items + past->first,
			left * sizeof(struct era));
		past->eras.count = left;
		past->first = 0;
	}
}

void history_keep(struct history *history, u32 pid, const struct era *era)
{
	struct past *past;
	u64 until;

	if (!history->enabled)
		return;
	if (!history->pids)
		history->pids = xcalloc(ERAS_MAX, sizeof(*history->pids));
	if (history->next - history->oldest == ERAS_MAX) {
		history->overflowed = oldest_era(history)->until;
		forget_oldest(history);
	}
	history->pids[history->next++ % ERAS_MAX] = pid;
	past = table_get(&history->by_pid, pid);
	/* A record may come late. */
	until = past ? MAX(era->until, vec_last(&past->eras)->until) : era->until;
	if (!past)
		table_put(&history->by_pid, pid, past = NEW(struct past));
	vec_push(&past->eras, (struct era){ range_map_copy(&era->ranges), era->born, until });
}

void history_forget_before(struct history *history, u64 time)
{
	while (history->oldest < history->next && oldest_era(history)->until < time)
		forget_oldest(history);
}

/* The index of the first era that lasted until `time`, or the count if none did. */
static size_t era_index(const struct past *past, u64 time)
{
	size_t low = past->first, high = past->eras.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (past->eras.items[middle].until < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct range *find_only(const struct past *past, const struct era *present,
				     u64 address)
{
	const struct range *found = present ? range_map_find(&present->ranges, address) : NULL;
	size_t end = past->eras.count;

	/* The eras since the range was mapped need no look. */
	if (found)
		end = era_index(past, MAX(found->since, present->born) + 1);
	while (end > past->first) {
		const struct era *era = &past->eras.items[--end];
		const struct range *range = range_map_find(&era->ranges, address);

		if (!range)
			continue;
		if (found && !range_is_like(range, found))
			return NULL;
		found = range;
		end = MIN(end, era_index(past, MAX(range->since, era->born) + 1));
	}
	return found;
}

static const struct past *past_of(const struct history *history, u32 pid)
{
	static const struct past none;

	return table_get(&history->by_pid, pid) ?: &none;
}

static const struct era *era_at(const struct past *past, const struct era *present, u64 time)
{
	const size_t index = time ? era_index(past, time) : past->eras.count;

	if (index < past->eras.count)
		return &past->eras.items[index];
	return !time && !present && past->eras.count ? vec_last(&past->eras) : present;
}

/* If the right era is forgotten, a later one still knows what has been there all along. */
static const struct range *find_in(const struct era *era, u64 time, u64 address)
{
	const struct range *range = era ? range_map_find(&era->ranges, address) : NULL;

	return range && (!time || MAX(era->born, range->since) <= time) ? range : NULL;
}

const struct range *history_find(const struct history *history, u32 pid, const struct era *present,
				 u64 time, u64 address)
{
	const struct past *past = past_of(history, pid);
	const struct range *range;

	if (time == ANY_TIME)
		return find_only(past, present, address);
	range = find_in(era_at(past, present, time), time, address);
	return range ?:
		       find_in(table_get(&history->held, stack_hold_key(pid, time)), time, address);
}

static void free_era(void *era)
{
	if (era)
		range_map_free(&((struct era *)era)->ranges);
	free(era);
}

void history_hold(struct history *history, u32 pid, const struct era *present, u64 time)
{
	const struct era *era = era_at(past_of(history, pid), present, time);
	struct era *copy;

	if (!era)
		return;
	copy = xmemdup(era, sizeof(*era));
	copy->ranges = range_map_copy(&era->ranges);
	free_era(table_put(&history->held, stack_hold_key(pid, time), copy));
}

void history_release(struct history *history, u32 pid, u64 time)
{
	free_era(table_remove(&history->held, stack_hold_key(pid, time)));
}

void history_free(struct history *history)
{
	while (history->oldest < history->next)
		forget_oldest(history);
	table_free(&history->held, free_era);
	free(history->pids);
	table_free(&history->by_pid, NULL);
}
