#include "capture/run/checkpoints.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/guard.h"

#define NEVER UINT64_MAX

/* Long enough for a record to reach the output thread. */
#define AWAITED_NS (200 * NS_PER_MS)

static _Atomic u64 signals, asked_time = NEVER;
static int wake_fd = -1;

struct checkpoints {
	struct capture *capture;
	struct intervals *intervals;
	struct polled_losses *losses;
	u64 next_periodic;
	u64 awaited_until;
	u64 dump_calls; /* that have been passed on */

	/* The snapshot thread's, while it is busy. */
	struct order *records;
	bool was_asked;
};

static void on_signal(int number)
{
	const int saved = errno;

	(void)number;
	signals++;
	eventfd_write(wake_fd, 1);
	errno = saved;
}

void checkpoints_arm(void)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	sigset_t wanted;

	wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sigaction(SIGUSR2, &action, NULL);
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR2);
	pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
}

int checkpoints_descriptor(void)
{
	return wake_fd;
}

void checkpoints_ask(u64 time)
{
	asked_time = time;
	eventfd_write(wake_fd, 1);
}

struct checkpoints *checkpoints_create(struct capture *capture, struct intervals *intervals,
				       struct polled_losses *losses)
{
	struct checkpoints *checkpoints = NEW(struct checkpoints);

	checkpoints->capture = capture;
	checkpoints->intervals = intervals;
	checkpoints->losses = losses;
	checkpoints->next_periodic = capture->drain.start_time + capture->options->checkpoint_ns;
	checkpoints->records = order_create(capture->catalog);
	return checkpoints;
}

static void add_trigger(struct checkpoints *checkpoints, u64 time, struct trigger_body body)
{
	const u64 now = monotonic_ns();

	order_add_private(checkpoints->capture->order, PRIVATE_TRIGGER, origin_at(time ?: now),
			  &body, sizeof(body));
	checkpoints->awaited_until = now + AWAITED_NS;
}

void checkpoints_add_triggers(struct checkpoints *checkpoints)
{
	struct btl_control *control = checkpoints->capture->control.block;
	const u64 calls = control ? __atomic_load_n(&control->dump_calls, __ATOMIC_ACQUIRE) : 0;

	if (signals)
		add_trigger(checkpoints, 0,
			    (struct trigger_body){ atomic_exchange(&signals, 0), .is_signal = 1 });
	if (control && calls != checkpoints->dump_calls)
		add_trigger(checkpoints,
			    __atomic_exchange_n(&control->dump_time, 0, __ATOMIC_RELAXED),
			    (struct trigger_body){ .count = calls - checkpoints->dump_calls });
	checkpoints->dump_calls = calls;
}

/* On the snapshot thread: a wildcard's thousands of kprobes take long to ask. */
static void read_counters(void *context, u64 time, struct order *order)
{
	struct checkpoints *checkpoints = context;
	const struct capture *capture = checkpoints->capture;
	struct order *records = checkpoints->records;
	const struct checkpoint_body head = { checkpoints->was_asked };
	AUTO(out_free) struct out body = {};
	struct error err;

	/* Else a call that was left by longjmp() would seem to hang. */
	polled_losses_read(checkpoints->losses, time, head.was_asked, order);
	if (head.was_asked &&
	    stopwatches_list(&capture->stopwatches, capture->catalog, time, records, &err))
		notice("the dump lacks the unfinished calls: %s", err.message);

	out_object(&body, head);
	for (const struct perf_event_header *header; (header = order_next(records, NEVER));)
		out_bytes(&body, header, record_size(header));
	order_add_private(order, PRIVATE_CHECKPOINT, origin_at(time), body.data, body.size);
}

u64 checkpoints_run(struct checkpoints *checkpoints, u64 now)
{
	struct capture *capture = checkpoints->capture;
	eventfd_t wakes;
	u64 asked;

	eventfd_read(wake_fd, &wakes);
	checkpoints_add_triggers(checkpoints);
	if (intervals_are_busy(checkpoints->intervals))
		return NEVER;
	asked = asked_time;
	if (now < MIN(asked, checkpoints->next_periodic))
		return MIN(asked, checkpoints->next_periodic);

	checkpoints->next_periodic = now + capture->options->checkpoint_ns;
	checkpoints->was_asked = now >= asked;
	if (checkpoints->was_asked) {
		atomic_compare_exchange_strong(&asked_time, &asked, NEVER);
		checkpoints->awaited_until = now + AWAITED_NS;
	} else if (capture->drain.overflow.drops_samples) {
		/* While the queue is full the maps keep counting, and the next has it all. */
		return MIN(asked, checkpoints->next_periodic);
	}
	polled_losses_read_events(checkpoints->losses, now, capture->order);
	intervals_take_part(checkpoints->intervals, read_counters, checkpoints);
	return NEVER;
}

bool checkpoints_are_awaited(const struct checkpoints *checkpoints, u64 now)
{
	return now < checkpoints->awaited_until;
}

void checkpoints_free(struct checkpoints *checkpoints)
{
	if (!checkpoints)
		return;
	order_free(checkpoints->records);
	free(checkpoints);
}
