#include "timeline/spans/threads/requests.h"

#include "timeline/spans/accounts.h"
#include "timeline/spans/threads/states.h"

/* A request that has no span yet is remembered for at least this many hand-overs of others. */
#define HANDOVERS_KEPT 16384

static void forget_idle(struct join *join)
{
	VEC(u64) idle = {};

	table_for_each(slot, &join->requests) {
		const struct subject *request = slot->value;

		if (!request->partner && !request->open.count &&
		    join->handovers - request->last_handover > HANDOVERS_KEPT)
			vec_push(&idle, slot->key);
	}
	vec_for_each(id, &idle) {
		struct subject *request = table_remove(&join->requests, *id);

		accounts_close(join, request);
		subject_free(request, &join->journals);
	}
	vec_free(&idle);
}

static void count_handover(struct join *join)
{
	if (++join->handovers % HANDOVERS_KEPT == 0)
		forget_idle(join);
}

static struct subject *find_or_create(struct join *join, u64 id, u64 time)
{
	struct subject *request = table_get(&join->requests, id);

	if (request)
		return request;
	request = subject_create(NO_TASK, time);
	request->is_request = request->has_records = true;
	request->state = THREAD_BLOCKED;
	request->cause.kind = WAIT_HANDOFF;
	request->last_handover = join->handovers;
	table_put(&join->requests, id, request);
	return request;
}

struct subject *requests_subject(struct join *join, u64 id, u64 time)
{
	/* Or requests that no thread ever turns to would be kept for good. */
	if (!table_get(&join->requests, id))
		count_handover(join);
	return find_or_create(join, id, time);
}

void requests_hand_over(struct join *join, const struct moment *moment, u64 id)
{
	struct subject *thread = states_running_thread(join, moment), *request;

	thread = thread ?: states_subject(join, moment->record->tid, join->now);
	count_handover(join);
	request = id ? find_or_create(join, id, join->now) : NULL;
	if (thread->partner == request)
		return;
	accounts_part(join, thread);
	if (!request)
		return;
	if (request->partner)
		accounts_part(join, request->partner);
	/* Time that it spent queued before any thread had it belongs to the first. */
	if (request->tid == NO_TASK) {
		subject_identify(request, moment);
		request->tid = moment->record->tid;
	}
	accounts_change_state(join, request, THREAD_RUNNING);
	subject_identify(request, moment);
	request->tid = moment->record->tid;
	request->partner = thread;
	thread->partner = request;
}
