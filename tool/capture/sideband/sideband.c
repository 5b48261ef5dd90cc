#include "capture/sideband/sideband.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "base/thread.h"
#include "capture/filter/sieve.h"
#include "capture/sideband/doze.h"
#include "capture/sideband/recent.h"
#include "kernel/events/perf_event.h"

#define RING_SIZE (64 << 10)
#define RETRY_PAUSE_NS (50 * NS_PER_US)
#define RETRY_LIMIT_NS (250 * NS_PER_MS)

/* A handler that is stuck, say on a dead file server, holds the timeline back only this long. */
#define HOLD_BACK_MAX_NS (50 * NS_PER_MS)

struct registration {
	const struct sideband_handler *handler;
	void *state;
	u64 too_brief;
};

struct sideband {
	struct event_set set;
	VEC(struct registration) handlers;
	pthread_t thread;
	int quit; /* an eventfd; -1 while there is no thread */
	int news; /* another, or -1 */
	bool tells_news;
	atomic_bool has_news;
	u64 dropped;

	/* The thread's own. */
	struct out batch, retries;
	VEC(const struct perf_event_header *) sorted;
	u64 overflowed;
	struct doze doze;

	pthread_mutex_t lock; /* for the rings and all below */
	struct out learnt;
	struct recent_records recent;
	u64 oldest_in_hand; /* the time of the first record that is taken but not handled, or 0 */
};

struct sideband *sideband_create(const struct target *target, bool tells_news)
{
	struct sideband *sideband = NEW(struct sideband);

	event_set_init(&sideband->set, target);
	sideband->set.ring_size = MAX(RING_SIZE, sysconf(_SC_PAGESIZE));
	sideband->set.watermark = 1;
	sideband->quit = sideband->news = -1;
	sideband->tells_news = tells_news;
	pthread_mutex_init(&sideband->lock, NULL);
	return sideband;
}

void sideband_register(struct sideband *sideband, const struct sideband_handler *handler,
		       bool follows_target)
{
	const struct perf_event_attr dummy = perf_attr_dummy();
	struct source *source = NULL;

	vec_for_each(other, &sideband->set.sources)
		if ((*other)->follows_target == follows_target)
			source = *other;
	source = source ?:
			  event_set_add(&sideband->set, ROLE_SIDEBAND, "of the side-band thread",
					&dummy);
	source->follows_target = follows_target;
	handler->ask(&source->attr);
	if (source_is_filtered(&sideband->set, source))
		sideband->set.ring_size = DOZE_RING_SIZE;
	vec_push(&sideband->handlers,
		 (struct registration){ handler, xcalloc(1, handler->state_size), 0 });
}

struct event_set *sideband_events(struct sideband *sideband)
{
	return &sideband->set;
}

static int compare_times(const void *a, const void *b)
{
	const struct perf_event_header *const *first = a, *const *second = b;

	return COMPARE(trailer_of(*first)->time, trailer_of(*second)->time);
}

/* Fills `sorted` with the records to try again and those that have arrived. */
static void take_batch(struct sideband *sideband)
{
	const size_t retried = sideband->retries.size;
	struct out *batch = &sideband->batch;

	batch->size = 0;
	out_bytes(batch, sideband->retries.data, sideband->retries.size);
	sideband->retries.size = sideband->sorted.count = 0;
	pthread_mutex_lock(&sideband->lock);
	for (u32 cpu = 0; cpu < sideband->set.target->cpu_slots; cpu++) {
		struct ring *ring = &sideband->set.rings[cpu].ring;
		bool was_full;

		if (!ring->page)
			continue;
		ring_begin(ring);
		doze_note_ring(&sideband->doze, ring);
		for (const struct perf_event_header *header; (header = ring_next(ring));)
			if (!sieve_drops_record(&sideband->set, header))
				out_bytes(batch, header, header->size);
		was_full = ring_is_full(ring);
		ring_end(ring);
		if (was_full)
			sideband->recent.complete_since = monotonic_ns();
	}
	for (size_t at = 0; at < batch->size; at += (*vec_last(&sideband->sorted))->size)
		vec_push(&sideband->sorted, (const void *)(batch->data + at));
	vec_for_each(header, &sideband->sorted)
		if ((const char *)*header >= batch->data + retried)
			recent_add(&sideband->recent, *header);
	vec_sort(&sideband->sorted, compare_times);
	if (sideband->sorted.count)
		sideband->oldest_in_hand = trailer_of(sideband->sorted.items[0])->time;
	pthread_mutex_unlock(&sideband->lock);
}

static void handle_record(struct sideband *sideband, const struct perf_event_header *header,
			  struct out *records)
{
	/* Threads come and go without any new code. */
	if (header->type != PERF_RECORD_FORK && header->type != PERF_RECORD_EXIT) {
		doze_stay_alert(&sideband->doze);
		if (sideband->tells_news && !atomic_exchange(&sideband->has_news, true))
			eventfd_write(sideband->news, 1);
	}
	if (header->type == PERF_RECORD_LOST)
		sideband->overflowed += ((const struct lost_body *)(header + 1))->count;
	vec_for_each(entry, &sideband->handlers) {
		const enum sideband_result result =
			entry->handler->type == header->type ?
				entry->handler->handle(entry->state, header, records) :
				SIDEBAND_DONE;

		if (result == SIDEBAND_AGAIN &&
		    monotonic_ns() < trailer_of(header)->time + RETRY_LIMIT_NS)
			out_bytes(&sideband->retries, header, header->size);
		else if (result != SIDEBAND_DONE)
			entry->too_brief++;
	}
}

static void handle_batch(struct sideband *sideband)
{
	AUTO(out_free) struct out records = {};

	take_batch(sideband);
	vec_for_each(header, &sideband->sorted)
		handle_record(sideband, *header, &records);
	pthread_mutex_lock(&sideband->lock);
	out_bytes(&sideband->learnt, records.data, records.size);
	sideband->oldest_in_hand =
		sideband->retries.size ? trailer_of((const void *)sideband->retries.data)->time : 0;
	pthread_mutex_unlock(&sideband->lock);
}

/* Returns false once the thread is to end. */
static bool wait_for_records(struct sideband *sideband)
{
	const bool dozes = doze_is_due(&sideband->doze) && !sideband->retries.size;
	const struct timespec pause = { .tv_nsec = dozes ? DOZE_NS : RETRY_PAUSE_NS };
	struct pollfd waits[] = {
		{ sideband->quit, POLLIN, 0 },
		{ dozes ? doze_descriptor(&sideband->doze) : sideband->set.poller, POLLIN, 0 },
	};

	ppoll(waits, ARRAY_SIZE(waits), dozes || sideband->retries.size ? &pause : NULL, NULL);
	return !waits[0].revents;
}

static void *run(void *argument)
{
	struct sideband *sideband = argument;

	/* Real-time priority: some processes live only for microseconds. */
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ 1 });
	while (wait_for_records(sideband))
		handle_batch(sideband);
	handle_batch(sideband);
	return NULL;
}

static bool sees_outsiders(const struct event_set *set)
{
	vec_for_each(source, &set->sources)
		if (source_is_filtered(set, *source))
			return true;
	return false;
}

int sideband_start(struct sideband *sideband, const struct bpf_map *bell, struct error *err)
{
	sideband->set.started = true;
	if (!sideband->handlers.count)
		return 0;
	if (sees_outsiders(&sideband->set) && doze_open(&sideband->doze, bell, err))
		return -1;
	if (sideband->tells_news && (sideband->news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
		return fail_errno(err, "cannot start the side-band thread");
	sideband->quit = eventfd(0, EFD_CLOEXEC);
	if (sideband->quit < 0)
		return fail_errno(err, "cannot start the side-band thread");
	errno = thread_start(&sideband->thread, run, sideband);
	if (!errno)
		return 0;
	guard_close(&sideband->quit);
	return fail_errno(err, "cannot start the side-band thread");
}

int sideband_open_cpu(struct sideband *sideband, u32 cpu, struct error *err)
{
	int result;

	pthread_mutex_lock(&sideband->lock);
	result = sideband->handlers.count ? event_set_open_cpu(&sideband->set, cpu, err) : 0;
	pthread_mutex_unlock(&sideband->lock);
	return result;
}

int sideband_news(const struct sideband *sideband)
{
	return sideband->news;
}

bool sideband_take_news(struct sideband *sideband)
{
	if (!sideband->has_news || eventfd_read(sideband->news, &(eventfd_t){ 0 }))
		return false;
	sideband->has_news = false;
	return true;
}

/* The time of the oldest record that is not handled yet, or UINT64_MAX. */
static u64 oldest_unhandled(const struct sideband *sideband)
{
	u64 oldest = sideband->oldest_in_hand ?: UINT64_MAX;

	for (u32 cpu = 0; cpu < sideband->set.target->cpu_slots; cpu++) {
		struct ring peek = sideband->set.rings[cpu].ring;
		const struct perf_event_header *header;

		if (!peek.page)
			continue;
		ring_begin(&peek);
		header = ring_next(&peek);
		if (header)
			oldest = MIN(oldest, trailer_of(header)->time);
	}
	return oldest;
}

enum sideband_fill sideband_fill_gap(struct sideband *sideband, const struct ring_gap *gap,
				     const struct event *event, struct order *order)
{
	enum sideband_fill result = GAP_NOT_YET;

	pthread_mutex_lock(&sideband->lock);
	if (sideband->quit < 0 || oldest_unhandled(sideband) > gap->end)
		result = recent_fill(&sideband->recent, gap, event, order) ? GAP_FILLED : GAP_LOST;
	pthread_mutex_unlock(&sideband->lock);
	return result;
}

static u64 count_records(const struct out *records)
{
	u64 count = 0;

	for_each_record(header, records->data, records->size)
		count++;
	return count;
}

u64 sideband_collect(struct sideband *sideband, u64 until, struct order *order)
{
	u64 oldest;

	if (!sideband->handlers.count)
		return until;
	pthread_mutex_lock(&sideband->lock);
	if (order)
		order_add(order, sideband->learnt.data, sideband->learnt.size);
	else
		sideband->dropped += count_records(&sideband->learnt);
	sideband->learnt.size = 0;
	oldest = oldest_unhandled(sideband);
	pthread_mutex_unlock(&sideband->lock);
	return MAX(MIN(until, oldest) - SIDEBAND_LEAD_NS - 1, until - HOLD_BACK_MAX_NS);
}

static void end_thread(struct sideband *sideband)
{
	if (sideband->quit < 0)
		return;
	eventfd_write(sideband->quit, 1);
	pthread_join(sideband->thread, NULL);
	guard_close(&sideband->quit);
}

void sideband_stop(struct sideband *sideband, u64 time, struct order *order)
{
	struct loss loss;

	event_set_stop(&sideband->set, true);
	end_thread(sideband);
	sideband_collect(sideband, time, order);
	vec_for_each(entry, &sideband->handlers) {
		loss = loss_of(LOSS_TOO_BRIEF, LOST_DETAILS, entry->too_brief,
			       entry->handler->subject);
		order_add_loss(order, origin_at(time), &loss);
	}
	loss = loss_of(LOSS_RING_FULL, LOST_DETAILS, sideband->overflowed, "the side-band thread");
	order_add_loss(order, origin_at(time), &loss);
	loss = loss_of(LOSS_QUEUE_FULL, LOST_DETAILS, sideband->dropped, "the side-band thread");
	order_add_loss(order, origin_at(time), &loss);
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	end_thread(sideband);
	event_set_free(&sideband->set);
	vec_for_each(entry, &sideband->handlers) {
		if (entry->handler->free_state)
			entry->handler->free_state(entry->state);
		free(entry->state);
	}
	vec_free(&sideband->handlers);
	vec_free(&sideband->sorted);
	out_free(&sideband->batch);
	out_free(&sideband->retries);
	out_free(&sideband->learnt);
	recent_free(&sideband->recent);
	guard_close(&sideband->news);
	doze_close(&sideband->doze);
	pthread_mutex_destroy(&sideband->lock);
	free(sideband);
}
