#include "capture/unwinding/wakeups.h"

#include "base/guard.h"
#include "records/stream/build.h"

void wakeup_stacks_init(struct wakeup_stacks *stacks, const struct plan *plan,
			struct unwinder *unwinder, struct record_sink *next)
{
	*stacks = (struct wakeup_stacks){
		.catalog = plan->catalog,
		.unwinder = unwinder,
		.next = next,
		.outsiders.existing = { .event = plan->sideband, .needs = &plan->needs },
	};
}

static int put_sideband(struct wakeup_stacks *stacks, const struct out *records, struct error *err)
{
	struct record parsed;

	for_each_record(header, records->data, records->size) {
		if (record_parse(stacks->catalog, header, &parsed, err))
			return -1;
		machine_apply(stacks->unwinder->machine, &parsed);
		if (stacks->next->put(stacks->next, &parsed, err))
			return -1;
	}
	return 0;
}

/* Appends the user part of the chain, unless the waker's program has gone. */
static int add_user_chain(struct wakeup_stacks *stacks, const struct record *record,
			  const struct chain *chain, struct error *err)
{
	const struct wakeup_body *wakeup = record->body;
	const u32 pid = wakeup->current.pid;
	AUTO(out_free) struct out sideband = {};
	const bool is_described =
		outsiders_describe(&stacks->outsiders, wakeup, record->time, &sideband);
	const struct user_stack *stack;
	struct user_space space;
	u64 *room;

	if (put_sideband(stacks, &sideband, err))
		return -1;
	space = machine_user_space(stacks->unwinder->machine, pid, record->time);
	if (!is_described || !range_map_find(space.mappings, chain->user[0]))
		return 0;
	stack = unwinder_run(stacks->unwinder, pid, record->time, chain,
			     (const void *)(record->body + record->body_size));
	if (!stack)
		return 0;
	room = (u64 *)out_reserve(&stacks->body, USER_ENTRIES_MAX * sizeof(u64));
	out_advance(&stacks->body, (char *)chain_write_user(room, room + USER_ENTRIES_MAX, stack));
	return 0;
}

int wakeup_stacks_put(struct wakeup_stacks *stacks, const struct record *record, struct error *err)
{
	const struct wakeup_body *wakeup = record->body;
	const struct chain chain = chain_split(wakeup->chain, wakeup_depth(record));
	const struct record_origin origin = { record->time, record->pid, record->tid, record->cpu };
	struct out *body = &stacks->body;

	if (!chain.user_depth)
		return stacks->next->put(stacks->next, record, err);
	body->size = 0;
	out_bytes(body, wakeup, sizeof(*wakeup) + chain.kernel_depth * sizeof(u64));
	/* A task that an interrupt happened to find running is no waker. */
	if (wakers_blame_current(&stacks->wakers, stacks->unwinder->machine, chain.kernel,
				 chain.kernel_depth) &&
	    add_user_chain(stacks, record, &chain, err))
		return -1;
	return put_new_private(stacks->next, PRIVATE_WAKEUP, origin, body->data, body->size, err);
}

void wakeup_stacks_follow(struct wakeup_stacks *stacks, const struct record *record)
{
	if (record->header->type == PERF_RECORD_FORK)
		outsiders_forget(&stacks->outsiders, ((const struct task_body *)record->body)->pid);
	if (record->private_kind == PRIVATE_MAPPINGS_LOST)
		outsiders_start_over(&stacks->outsiders);
}

void wakeup_stacks_free(struct wakeup_stacks *stacks)
{
	outsiders_free(&stacks->outsiders);
	wakers_free(&stacks->wakers);
	out_free(&stacks->body);
}
