#include "capture/filter/catch_up.h"

#include <bpf/libbpf.h>
#include <poll.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/guard.h"
#include "capture/rings/losses.h"

/* Bare tasks may fork faster than we follow, and the rings must be drained too. */
#define MAX_ROUNDS 16

struct catch_up {
	struct event_set *set;
	struct target_state *state;
	struct ring_buffer *ring;
	VEC(struct bare_task) tasks;
	bool has_failed;
};

/* A bare task's child that calls exec is reported twice, and must not get its events twice. */
static int add_task(void *context, void *data, size_t size)
{
	struct catch_up *catch_up = context;
	const struct bare_task *task = data;

	(void)size;
	vec_for_each(known, &catch_up->tasks)
		if (known->tid == task->tid)
			return 0;
	vec_push(&catch_up->tasks, *task);
	return 0;
}

struct catch_up *catch_up_create(struct event_set *set, const struct control *control,
				 struct error *err)
{
	struct catch_up *catch_up = NEW(struct catch_up);

	catch_up->set = set;
	catch_up->state = control->state;
	catch_up->ring =
		ring_buffer__new(bpf_map__fd(control->bare_tasks), add_task, catch_up, NULL);
	if (catch_up->ring)
		return catch_up;
	fail_errno(err, "cannot map a BPF ring");
	free(catch_up);
	return NULL;
}

void catch_up_start(struct catch_up *catch_up)
{
	if (catch_up)
		catch_up->state->has_thread_events = event_set_has_thread_events(catch_up->set);
}

int catch_up_descriptor(const struct catch_up *catch_up)
{
	return catch_up ? ring_buffer__epoll_fd(catch_up->ring) : -1;
}

static void add_gap(const struct event_set *set, u64 time, u64 ns, struct order *order)
{
	const struct loss loss =
		loss_of(LOSS_UNPROBED, ns == LOSS_UNKNOWN ? LOST_EVENTS : LOST_NANOSECONDS, ns,
			"tracepoints");

	vec_for_each(source, &set->sources)
		if ((*source)->role == ROLE_SAMPLES && (*source)->attr.type == PERF_TYPE_TRACEPOINT)
			return order_add_loss(order, origin_at(time), &loss);
}

static void cover(struct catch_up *catch_up, const struct bare_task *task, struct order *order)
{
	struct event_set *set = catch_up->set;
	struct error ignored;
	u64 now;

	vec_for_each(source, &set->sources)
		if (source_is_per_thread(set, *source) &&
		    event_set_open_thread(set, *source, task->tid, &ignored))
			catch_up->has_failed = true;
	now = monotonic_ns();
	add_gap(set, now, now - task->since, order);
}

/* An event hangs up once its thread and all that inherited from it have gone. */
static void close_ended(instance_list *instances)
{
	size_t kept = 0;

	vec_for_each(instance, instances) {
		struct pollfd ended = { .fd = instance->fd };

		/* One stays: closing a tracepoint's last event would keep us waiting. */
		if (kept && poll(&ended, 1, 0) == 1)
			close(instance->fd);
		else
			instances->items[kept++] = *instance;
	}
	instances->count = kept;
}

void catch_up_run(struct catch_up *catch_up, struct order *order)
{
	struct event_set *set = catch_up->set;
	size_t covered = 0;

	ring_buffer__consume(catch_up->ring);
	for (int round = 0; covered < catch_up->tasks.count; round++) {
		while (covered < catch_up->tasks.count)
			cover(catch_up, &catch_up->tasks.items[covered++], order);
		if (round < MAX_ROUNDS)
			ring_buffer__consume(catch_up->ring);
	}
	catch_up->tasks.count = 0;
	for (u32 cpu = 0; cpu < set->target->cpu_slots; cpu++) {
		losses_of_ring(set, (struct record_origin){ monotonic_ns(), NO_TASK, NO_TASK, cpu },
			       0, order);
		vec_for_each(source, &set->sources)
			if (source_is_per_thread(set, *source))
				close_ended(&(*source)->instances[cpu]);
	}
}

void catch_up_finish(struct catch_up *catch_up, u64 time, struct order *order)
{
	if (!catch_up)
		return;
	ring_buffer__consume(catch_up->ring);
	vec_for_each(task, &catch_up->tasks)
		add_gap(catch_up->set, time, time > task->since ? time - task->since : 0, order);
}

void catch_up_report(const struct catch_up *catch_up, u64 time, struct order *order)
{
	if (catch_up && (catch_up->has_failed || catch_up->state->bare_tasks_dropped))
		add_gap(catch_up->set, time, LOSS_UNKNOWN, order);
}

void catch_up_free(struct catch_up *catch_up)
{
	if (!catch_up)
		return;
	ring_buffer__free(catch_up->ring);
	vec_free(&catch_up->tasks);
	free(catch_up);
}
