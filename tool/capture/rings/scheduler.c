#include "capture/rings/scheduler.h"

#include "../../../progs/scheduler_abi.h"
#include "base/containers/cursor.h"
#include "records/stream/scheduling.h"

_Static_assert(sizeof(struct named_task) == sizeof(struct scheduler_task), "one is copied");

struct perf_event_attr scheduler_attr(void)
{
	struct perf_event_attr attr = perf_attr_bpf_output();

	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr.exclude_callchain_user = 1;
	return attr;
}

static void take_waking(struct order *order, struct record_origin origin, const void *data,
			const u64 *chain, u64 depth)
{
	struct scheduler_waking waking;
	union {
		struct wakeup_body body;
		u64 room[sizeof(struct wakeup_body) / sizeof(u64) + PERF_MAX_STACK_DEPTH];
	} wakeup;
	u32 kept = 0;

	memcpy(&waking, data, sizeof(waking));
	wakeup.body = (struct wakeup_body){
		.flags = (waking.current_in_target ? WAKEUP_BY_TARGET : 0) |
			 (waking.in_iowait ? WAKEUP_FROM_IOWAIT : 0),
	};
	memcpy(&wakeup.body.current, &waking.current, sizeof(waking.current));
	for (u64 i = 0; i < depth && kept < PERF_MAX_STACK_DEPTH; i++)
		if (chain[i] < PERF_CONTEXT_MAX)
			wakeup.body.kernel_stack[kept++] = chain[i];
	order_add_private(order, PRIVATE_WAKEUP, origin, &wakeup,
			  sizeof(wakeup.body) + kept * sizeof(u64));
}

static u64 time_held_by(const struct scheduler_run_delay *delay, const struct scheduler_task *task)
{
	u64 ns = 0;

	for (const struct scheduler_turn *turn = delay->turns;
	     turn < delay->turns + SCHEDULER_TURNS; turn++)
		if (turn->until > delay->queued_at && !memcmp(&turn->task, task, sizeof(*task)))
			ns += turn->until - MAX(turn->from, delay->queued_at);
	return ns;
}

static void take_run_delay(struct order *order, struct record_origin origin, const void *data)
{
	struct scheduler_run_delay delay;
	struct run_delay_body body = {};
	u64 longest = 0;

	memcpy(&delay, data, sizeof(delay));
	body.throttled = delay.throttled_ns > (origin.time - delay.queued_at) / 2;
	for (u32 i = 0; i < SCHEDULER_TURNS && !body.throttled; i++) {
		const struct scheduler_turn *turn = &delay.turns[i];
		const u64 ns =
			turn->until > delay.queued_at ? time_held_by(&delay, &turn->task) : 0;

		if (ns > longest) {
			longest = ns;
			memcpy(&body.holder, &turn->task, sizeof(body.holder));
		}
	}
	order_add_private(order, PRIVATE_RUN_DELAY, origin, &body, sizeof(body));
}

void scheduler_take(struct order *order, const struct sample_start *sample)
{
	const u64 *depth = (const u64 *)(sample + 1), *chain = depth + 1;
	const u32 *data = (const u32 *)(chain + *depth) + 1; /* past its size */
	const struct record_origin origin = { sample->time, NO_TASK, data[1], sample->cpu };

	if (data[0] == SCHEDULER_WAKING)
		take_waking(order, origin, data, chain, *depth);
	else
		take_run_delay(order, origin, data);
}
