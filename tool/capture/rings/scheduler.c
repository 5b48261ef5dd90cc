#include "capture/rings/scheduler.h"

#include "../../../progs/scheduler_abi.h"
#include "base/containers/cursor.h"
#include "records/stream/scheduling.h"

_Static_assert(sizeof(struct named_task) == sizeof(struct scheduler_task), "one is copied");

void scheduler_plan(struct event_set *set, struct bpf_map *outputs, bool unwinds)
{
	for (u32 row = 0; row < (unwinds ? SCHEDULER_ROWS : SCHEDULER_BOTH_STACKS); row++) {
		const struct perf_event_attr attr = perf_attr_bpf_output();
		struct source *source = event_set_add(set, ROLE_SCHEDULER, "wake-ups", &attr);

		source->map = outputs;
		source->map_row = row;
		source->attr.sample_type |= row == SCHEDULER_BARE ? 0 : PERF_SAMPLE_CALLCHAIN;
		source->attr.exclude_callchain_user = row == SCHEDULER_KERNEL_STACK;
		source->stacks =
			row == SCHEDULER_BOTH_STACKS ? STACKS_BY_KERNEL : STACKS_AS_SAMPLED;
	}
}

static struct wakeup_body wakeup_of(const void *data, enum scheduler_row row)
{
	struct scheduler_waking waking;
	struct wakeup_body body = {};

	memcpy(&waking, data, sizeof(waking));
	memcpy(&body.current, &waking.current, sizeof(waking.current));
	body.address_space = waking.address_space;
	body.flags = (waking.current_in_target ? WAKEUP_BY_TARGET : 0) |
		     (waking.in_iowait ? WAKEUP_FROM_IOWAIT : 0) |
		     (row == SCHEDULER_BARE ? WAKEUP_BY_CURRENT : 0);
	return body;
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

static void take_waking(struct order *order, struct record_origin origin,
			const struct source *source, const u64 *chain, size_t chain_size,
			const void *data, const struct stack_intake *intake)
{
	const struct wakeup_body body = wakeup_of(data, source->map_row);
	const struct private_head head =
		private_head(PRIVATE_WAKEUP, origin, sizeof(body) + chain_size);
	const size_t size = record_size(&head.header);
	u8 *to = source->stacks ? stack_intake_reserve(intake, order, origin.time, size) :
				  order_reserve(order, origin.time, size);

	to = mempcpy(to, &head, sizeof(head));
	to = mempcpy(to, &body, sizeof(body));
	memcpy(to, chain, chain_size);
}

void scheduler_take(struct order *order, const struct source *source,
		    const struct sample_start *sample, const struct stack_intake *intake)
{
	const u64 *rest = (const u64 *)(sample + 1);
	const u64 *end = source->map_row == SCHEDULER_BARE ? rest : rest + 1 + *rest;
	const u64 *chain = MIN(rest + 2, end);	/* past its depth and PERF_CONTEXT_KERNEL */
	const u32 *data = (const u32 *)end + 1; /* past its size */
	struct record_origin origin = { sample->time, NO_TASK, data[1], sample->cpu };

	if (data[0] == SCHEDULER_WAKING) {
		take_waking(order, origin, source, chain, (end - chain) * sizeof(u64), data,
			    intake);
	} else if (data[0] == SCHEDULER_RUN_DELAY) {
		take_run_delay(order, origin, data);
	} else {
		origin.pid = sample->pid;
		order_add_private(order, PRIVATE_SAMPLED_SPAN, origin, data + 2, sizeof(u64));
	}
}
