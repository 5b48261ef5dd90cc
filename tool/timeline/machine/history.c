#include "timeline/machine/history.h"

#include <stdlib.h>

#include "base/alloc.h"

struct era {
	struct range_map ranges;
	u64 number, earlier; /* these count from 1; `earlier` is of the same pid, or 0 */
	u64 until;
	u32 pid;
	bool is_final;
};

static const struct era *era_before(const struct history *history, const struct era *era)
{
	const struct era *earlier = &history->eras[era->earlier % ERAS_MAX];

	return era->earlier && earlier->number == era->earlier ? earlier : NULL;
}

void history_keep(struct history *history, u32 pid, const struct range_map *ranges, u64 until,
		  bool is_final)
{
	const struct era *earlier;
	struct era *era;

	if (!history->enabled)
		return;
	if (!history->eras)
		history->eras = xcalloc(ERAS_MAX, sizeof(*era));
	era = &history->eras[++history->count % ERAS_MAX];
	if (table_get(&history->newest_by_pid, era->pid) == era)
		table_remove(&history->newest_by_pid, era->pid);
	range_map_free(&era->ranges);
	earlier = table_put(&history->newest_by_pid, pid, era);
	*era = (struct era){
		.ranges = range_map_copy(ranges),
		.number = history->count,
		.earlier = earlier ? earlier->number : 0,
		.until = until,
		.pid = pid,
		.is_final = is_final,
	};
}

const struct range *history_find(const struct history *history, u32 pid,
				 const struct range_map *present, u64 time, u64 address)
{
	const struct range *found = present ? range_map_find(present, address) : NULL;
	const struct era *era = table_get(&history->newest_by_pid, pid);

	/* An exiting task still runs after its EXIT record. */
	if (!present && era && (!time || time > era->until))
		return range_map_find(&era->ranges, address);
	for (; time && era && era->until >= time; era = era_before(history, era)) {
		const struct range *range = range_map_find(&era->ranges, address);

		if (range || era->is_final)
			found = range;
	}
	return found;
}

void history_free(struct history *history)
{
	for (size_t i = 0; history->eras && i < ERAS_MAX; i++)
		range_map_free(&history->eras[i].ranges);
	free(history->eras);
	table_free(&history->newest_by_pid, NULL);
}
