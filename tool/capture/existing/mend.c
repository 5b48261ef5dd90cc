#include "capture/existing/mend.h"

#include "base/text/units.h"
#include "capture/existing/existing.h"
#include "capture/target/family.h"

/* For the side-band thread to reach the end of a gap. It may be stuck on a dead file server. */
#define PATIENCE_NS NS_PER_SECOND

static void read_again(struct capture *capture, u64 since)
{
	struct existing existing = {
		.event = capture->plan.sideband,
		.order = capture->order,
		.needs = &capture->plan.needs,
		/* Before the reading, so that the record of a later change counts for more. */
		.time = monotonic_ns(),
	};
	u32_list pids = {};

	order_add_private(capture->order, PRIVATE_MAPPINGS_LOST, origin_at(since), NULL, 0);
	if (existing.needs->all_tasks)
		existing_processes(&existing);
	else
		family_list(&capture->target, &pids);
	vec_for_each(pid, &pids)
		existing_process(&existing, *pid);
	vec_free(&pids);
	file_details_free(&existing.files);
}

u64 mend_gaps(struct capture *capture, u64 complete)
{
	struct drain *drain = &capture->drain;
	u64 void_since = drain->overflow.drops_sideband ? 0 : drain->dropped_tasks_at;
	size_t waiting = 0;

	if (!drain->overflow.drops_sideband)
		drain->dropped_tasks_at = 0;
	if (!capture->plan.needs.new_build_ids) {
		drain->gaps.count = 0;
		return complete;
	}
	vec_for_each(gap, &drain->gaps) {
		const enum sideband_fill result = sideband_fill_gap(
			capture->sideband, gap, capture->plan.sideband, capture->order);

		if (result == GAP_NOT_YET && monotonic_ns() < gap->end + PATIENCE_NS) {
			complete = MIN(complete, gap->start);
			drain->gaps.items[waiting++] = *gap;
		} else if (result != GAP_FILLED) {
			void_since = MIN(void_since ?: UINT64_MAX, gap->start + 1);
		}
	}
	drain->gaps.count = waiting;
	if (void_since)
		read_again(capture, void_since);
	return complete;
}
