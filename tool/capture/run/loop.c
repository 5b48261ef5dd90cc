#include "capture/run/loop.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/guard.h"
#include "base/text/units.h"
#include "capture/existing/mend.h"
#include "capture/filter/blind_spots.h"
#include "capture/rings/losses.h"
#include "capture/run/checkpoints.h"
#include "capture/run/ending.h"
#include "capture/run/intervals.h"
#include "capture/run/print_request.h"
#include "capture/run/queue.h"
#include "capture/snapshots/full_maps.h"
#include "capture/target/hotplug.h"
#include "probes/guard/skipped.h"
#include "probes/planting/planting.h"

/* A ring wakes us only at its watermark. These timeouts bound the delay of a lone record. */
#define IDLE_TICK_NS (100 * NS_PER_MS)
#define BUSY_TICK_NS (25 * NS_PER_MS)

/* Somebody is waiting for the first line, so a tick is at most this part of the run so far. */
#define YOUNG_TICK_SHARE 4
#define SHORTEST_TICK_NS NS_PER_MS

/* Results that come so early would be held back for longer than the run has lasted. */
#define ROLL_CALL_WITHIN_NS (15 * NS_PER_MS)

/* Each wake-up finds the caches cold, so a run that can wait has few. */
#define PROFILE_TICK_NS (1600 * NS_PER_MS)
#define UNAWAITED_BATCH (1 << 20) /* the least to pass on between ticks */

/* Even an idle sink is flushed this often, so that --during can release the records it holds. */
#define IDLE_FLUSH_NS (500 * NS_PER_MS)

#define READER_NICENESS (-10)

enum {
	WAIT_RINGS,
	WAIT_ENDING,
	WAIT_TARGET,
	WAIT_HOTPLUG,
	WAIT_BARE_TASKS,
	WAIT_READER,
	WAIT_CHECKPOINT,
	WAIT_NEWS,
	WAITS
};

struct loop {
	struct capture *capture;
	struct queue *queue;
	struct polled_losses *losses;
	struct intervals *intervals;	 /* NULL until a snapshot is needed */
	struct checkpoints *checkpoints; /* NULL without the flight recorder */
	struct pollfd waits[WAITS];
	u64 tick_ns, next_tick, next_periodic, next_interval, next_checkpoint;
	u64 released; /* the time up to which the output thread may pass records on */
	u64 flushed_at;
	u64 first_release; /* when the roll call settles; 0 before it */
	bool flush_is_due;
	bool is_iterating;
};

static int next_to_exit(const struct target *target)
{
	if (target->child.pid)
		return target->child.pidfd;
	return target->pidfds.count ? *vec_last(&target->pidfds) : -1;
}

static u64 soon_after_news(const struct loop *loop)
{
	return loop->capture->options->counted_graph ? IDLE_TICK_NS : BUSY_TICK_NS;
}

static void wait_for_work(struct loop *loop)
{
	const u64 until = MIN(MIN(loop->next_tick, loop->next_checkpoint),
			      MIN(loop->next_periodic, loop->next_interval));
	const u64 now = monotonic_ns(), ns = until > now && !loop->is_iterating ? until - now : 0;

	loop->waits[WAIT_TARGET].fd = next_to_exit(&loop->capture->target);
	/* News can wait for a tick that is near. */
	loop->waits[WAIT_NEWS].fd = loop->next_tick > now + soon_after_news(loop) ?
					    sideband_news(loop->capture->sideband) :
					    -1;
	if (ppoll(loop->waits, WAITS, &(struct timespec){ ns / NS_PER_SECOND, ns % NS_PER_SECOND },
		  NULL) < 0)
		for (int i = 0; i < WAITS; i++)
			loop->waits[i].revents = 0;
}

static int follow_new_cpus(struct capture *capture, struct error *err)
{
	for (u32 cpu; hotplug_next_online(capture->hotplug, &cpu);) {
		const struct record_origin now = { monotonic_ns(), NO_TASK, NO_TASK, cpu };
		const struct loss gap =
			loss_of(LOSS_CPU_UNWATCHED, LOST_RECORDS, LOSS_UNKNOWN, NULL);

		if (cpu >= capture->target.cpu_slots)
			continue;
		/* Read the loss counts of its old events before they are closed. */
		losses_of_ring(&capture->set, now, 0, capture->order);
		order_add_loss(capture->order, now, &gap);
		if (sideband_open_cpu(capture->sideband, cpu, err) ||
		    event_set_open_cpu(&capture->set, cpu, err))
			return error_prefix(err, "CPU %u came online", cpu);
	}
	return 0;
}

/* An interval that ends with the run is left to the last snapshot, or that would be a sliver. */
static void schedule_interval(struct loop *loop, u64 now)
{
	const struct capture_options *options = loop->capture->options;
	const u64 start = loop->capture->drain.start_time;
	const u64 due = ((now - start) / options->interval_ns + 1) * options->interval_ns;

	loop->next_interval = due < (options->duration_ns ?: UINT64_MAX) ? start + due : UINT64_MAX;
}

static int run_timers(struct loop *loop, u64 now, struct error *err)
{
	struct capture *capture = loop->capture;

	if (now >= loop->next_periodic) {
		loop->next_periodic = UINT64_MAX;
		vec_for_each(script, capture->scripts)
			if (probes_run_periodic(*script, now, &loop->next_periodic, err))
				return -1;
	}
	if (loop->checkpoints)
		loop->next_checkpoint = checkpoints_run(loop->checkpoints, now);
	if (now < loop->next_interval)
		return 0;
	if (capture->options->is_watched)
		polled_losses_read_events(loop->losses, now, capture->order);
	/* While the queue is full the maps keep counting, and a later snapshot has it all. */
	if (!capture->drain.overflow.drops_samples)
		intervals_end_one(loop->intervals);
	schedule_interval(loop, now);
	return 0;
}

/* Where the maps are emptied as the run goes on, SIGUSR1 ends an interval early. */
static int print_on_request(struct loop *loop, struct error *err)
{
	const struct capture *capture = loop->capture;

	if ((loop->intervals && intervals_are_busy(loop->intervals)) ||
	    capture->drain.overflow.drops_samples || !print_request_take())
		return 0;
	if (!capture->catalog->has_aggregates) {
		notice("SIGUSR1: there are no aggregates to print");
		return 0;
	}
	if (!loop->intervals)
		loop->intervals = intervals_create(capture->snapshots, NULL, capture->catalog,
						   capture->drain.start_time, false, err);
	if (!loop->intervals)
		return -1;
	if (capture->options->interval_ns || loop->checkpoints)
		intervals_end_one(loop->intervals);
	else
		intervals_preview(loop->intervals);
	return 0;
}

/* A step at a time, with the rings drained in between. If that is all there is, the run ends. */
static int run_iterators(struct loop *loop, struct error *err)
{
	const struct capture *capture = loop->capture;
	bool were_all = capture->scripts->count && !capture->target.child.pid;

	loop->is_iterating = false;
	vec_for_each(script, capture->scripts) {
		const int more = iterators_advance(*script, err);

		if (more < 0)
			return -1;
		loop->is_iterating |= more;
		were_all &= iterators_were_all(*script);
	}
	vec_for_each(source, &capture->set.sources)
		were_all &= (*source)->role != ROLE_SAMPLES;
	if (were_all)
		ending_now();
	return 0;
}

/* Sets *complete to the time up to which no record is still to come. */
static int gather_records(struct loop *loop, u64 *complete, struct error *err)
{
	struct capture *capture = loop->capture;
	struct drain *drain = &capture->drain;
	u64 mended;

	queue_refill(loop->queue, capture->order);
	drain->queued = queue_size(loop->queue);
	*complete = drain_rings(drain);
	mended = mend_gaps(capture, *complete);
	*complete = sideband_collect(capture->sideband, *complete,
				     drain->overflow.drops_sideband ? NULL : capture->order);
	*complete = MIN(*complete, mended);
	return loop->intervals ? intervals_collect(loop->intervals, capture->order, complete, err) :
				 0;
}

/* Waking costs more than the records of a tick do. */
static bool is_awaited(const struct loop *loop, u64 now)
{
	const struct capture_options *options = loop->capture->options;

	if (loop->checkpoints && checkpoints_are_awaited(loop->checkpoints, now))
		return true;
	if (loop->checkpoints && !options->data_to_stdout)
		return false;
	/* `profile` shows nothing before a snapshot. */
	return options->interval_ns || !(options->counted_graph || options->is_unhurried);
}

/* New code may not last, and may make frame pointers less trustworthy. */
static void heed_news(struct loop *loop, u64 now, bool snapshot_is_due)
{
	const u64 soon = soon_after_news(loop);

	if (!sideband_take_news(loop->capture->sideband) && !snapshot_is_due)
		return;
	loop->tick_ns = soon / 2;
	loop->next_tick = MIN(loop->next_tick, now + soon);
}

/* Ticks are short while records wait, and back off while there are none. */
static void keep_time(struct loop *loop, u64 now, bool snapshot_is_due)
{
	const bool has_records =
		snapshot_is_due || order_size(loop->capture->order) || queue_size(loop->queue);
	const u64 start = loop->capture->drain.start_time;
	const bool hurries = has_records && is_awaited(loop, now);
	const struct capture_options *options = loop->capture->options;
	/* Only `profile` names nothing as it goes. Others must find a JIT's map while it runs. */
	const u64 longest =
		options->is_unhurried && options->counted_graph ? PROFILE_TICK_NS : IDLE_TICK_NS;

	if (options->is_unhurried)
		heed_news(loop, now, snapshot_is_due);
	if (now >= loop->next_tick) {
		loop->flush_is_due |= has_records || loop->released > loop->flushed_at ||
				      now > loop->flushed_at + IDLE_FLUSH_NS;
		loop->tick_ns = hurries ? BUSY_TICK_NS : MIN(2 * loop->tick_ns, longest);
		loop->next_tick = now + MIN(loop->tick_ns, MAX((now - start) / YOUNG_TICK_SHARE,
							       SHORTEST_TICK_NS));
	} else if (hurries) {
		loop->next_tick = MIN(loop->next_tick, now + BUSY_TICK_NS);
	}
}

static void hasten_first_results(struct loop *loop, u64 now)
{
	struct drain *drain = &loop->capture->drain;

	if (!loop->first_release && drain->has_results &&
	    now < drain->start_time + ROLL_CALL_WITHIN_NS && is_awaited(loop, now))
		loop->first_release = drain_call_roll(drain);
	if (now < loop->first_release)
		loop->next_tick = MIN(loop->next_tick, loop->first_release);
}

static int pass_records_on(struct loop *loop, u64 now, struct error *err)
{
	struct capture *capture = loop->capture;
	bool flush;
	u64 complete;

	if (gather_records(loop, &complete, err))
		return -1;
	keep_time(loop, now, loop->intervals && intervals_are_busy(loop->intervals));
	hasten_first_results(loop, now);
	flush = loop->flush_is_due;
	if (complete <= loop->released || !queue_is_ready(loop->queue))
		return 0;
	/* Each push sorts the held-back records again, so between ticks wait until half are due. */
	if (!flush && (!order_size(capture->order) || complete - loop->released < now - complete))
		return 0;
	if (!flush && !is_awaited(loop, now) && order_size(capture->order) < UNAWAITED_BATCH)
		return 0;
	overflow_report(&capture->drain.overflow, capture->order);
	if (flush) {
		losses_of_throttling(&capture->set, now, capture->order);
		loop->flushed_at = complete;
	}
	loop->flush_is_due = false;
	loop->released = complete;
	return queue_push(loop->queue, capture->order, complete, flush, err);
}

static bool should_end(struct loop *loop)
{
	struct capture *capture = loop->capture;
	const struct btl_control *control = capture->control.block;

	return ending_has_come() || loop->waits[WAIT_READER].revents ||
	       (control && __atomic_load_n(&control->exit_requested, __ATOMIC_RELAXED)) ||
	       (loop->waits[WAIT_TARGET].revents && target_ended(&capture->target));
}

static void keep_thread_events(struct loop *loop)
{
	struct capture *capture = loop->capture;

	if (loop->waits[WAIT_BARE_TASKS].revents)
		catch_up_run(capture->catch_up, capture->order);
	if (probe_time_update(&capture->drain.probe_time, &capture->set, &capture->target))
		catch_up_start(capture->catch_up);
}

static int run_until_end(struct loop *loop, struct error *err)
{
	while (!should_end(loop) || (loop->is_iterating && !ending_has_come())) {
		const u64 now = monotonic_ns();

		keep_thread_events(loop);
		if ((loop->waits[WAIT_HOTPLUG].revents && follow_new_cpus(loop->capture, err)) ||
		    run_timers(loop, now, err) || print_on_request(loop, err) ||
		    (loop->is_iterating && run_iterators(loop, err)) ||
		    pass_records_on(loop, now, err))
			return -1;
		wait_for_work(loop);
	}
	return 0;
}

/* A command that was ended by the same Ctrl-C as we were has not failed. */
static void note_command_status(struct capture *capture)
{
	struct child *child = &capture->target.child;

	if (child->pid && child_ended(child) && !(ending_was_interrupt() && child->status > 128))
		capture->command_status = child->status;
}

/*
 * The scripts stop first and their outputs last, so nothing after the end counts as lost. Once
 * something has failed, `err` keeps that error, and no END program runs and no map is read. What
 * was captured is still passed on, and what was lost is still counted.
 */
static int wind_up(struct loop *loop, bool failed, struct error *err)
{
	struct capture *capture = loop->capture;
	struct order *order = capture->order, *totals = order_create(capture->catalog);
	u64 start = capture->drain.start_time, end;
	struct error later;

	ending_now();
	order_add_private(order, PRIVATE_STOPPED, origin_at(ending_time()), NULL, 0);
	event_set_stop(&capture->set, false);
	/* That thread may be reading the losses of what is about to be stopped. */
	if (loop->intervals)
		intervals_wait(loop->intervals);
	note_command_status(capture);
	/* Nothing more comes than the rings hold, so all of that may wait. */
	capture->drain.overflow.limit = SIZE_MAX / 2;
	drain_rings(&capture->drain);
	skipped_report_task_hooks(capture->control.tracker, "follow the target", monotonic_ns(),
				  totals);
	planting_stop(capture->host.planting, totals, monotonic_ns());
	vec_for_each(script, capture->scripts) {
		probes_report_misses(*script, totals, monotonic_ns(), true);
		failed = failed || probes_run_end(*script, err);
	}
	failed = failed || stopwatches_report(&capture->stopwatches, capture->catalog,
					      ending_time(), order, totals, err);
	if (loop->checkpoints)
		checkpoints_add_triggers(loop->checkpoints);
	full_maps_report(capture->scripts, monotonic_ns(), totals);
	losses_of_output_calls(&capture->control, monotonic_ns(), totals);
	event_set_stop(&capture->set, true);
	drain_rings(&capture->drain);
	if (loop->intervals &&
	    intervals_stop(loop->intervals, order, &start, failed ? &later : err))
		failed = true;
	polled_losses_settle(loop->losses, totals, order);
	order_free(totals);
	end = monotonic_ns();
	sideband_stop(capture->sideband, end, order);
	mend_gaps(capture, end);
	for (u32 cpu = 0; cpu < capture->target.cpu_slots; cpu++)
		losses_of_ring(&capture->set, (struct record_origin){ end, NO_TASK, NO_TASK, cpu },
			       0, order);
	losses_of_throttling(&capture->set, end, order);
	/* Without that state, no program of ours has seen each exec. */
	if (!capture->target.state && !capture->has_32_bit)
		capture->has_32_bit =
			blind_spots_find_32_bit(&capture->set, &capture->target, capture->scripts);
	polled_losses_read_events(loop->losses, end, order);
	catch_up_finish(capture->catch_up, end, order);
	if (capture->snapshots && !failed)
		failed = snapshots_take(capture->snapshots, start, end, true, order, err);
	return queue_finish(loop->queue, order, failed ? &later : err) || failed ? -1 : 0;
}

static int reader_descriptor(const struct capture_options *options)
{
	struct stat status;

	/* A pipe's writing end reports an error once its reader has gone. */
	if (options->data_to_stdout && fstat(STDOUT_FILENO, &status) == 0 &&
	    S_ISFIFO(status.st_mode))
		return STDOUT_FILENO;
	return -1;
}

static int start_threads(struct loop *loop, struct record_sink *sink, struct error *err)
{
	struct capture *capture = loop->capture;
	const u64 start = capture->drain.start_time, interval = capture->options->interval_ns;
	const bool has_checkpoints = capture->options->checkpoint_ns;

	/* The rings fill fastest when every CPU is busy. The threads inherit this. */
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, READER_NICENESS);
	loop->queue = queue_create(capture->catalog, sink, err);
	if (!loop->queue)
		return -1;
	if (interval && (capture->snapshots || capture->options->is_watched))
		schedule_interval(loop, start);
	else if (!has_checkpoints)
		return 0;
	loop->intervals = intervals_create(capture->snapshots,
					   capture->options->is_watched ? loop->losses : NULL,
					   capture->catalog, start, has_checkpoints, err);
	if (has_checkpoints)
		loop->checkpoints = checkpoints_create(capture, loop->intervals, loop->losses);
	return loop->intervals ? 0 : -1;
}

static int start_target(struct loop *loop, struct error *err)
{
	struct capture *capture = loop->capture;

	if (capture->options->duration_ns)
		ending_after(capture->options->duration_ns);
	if (!capture->target.child.pid || should_end(loop))
		return 0;
	return child_release(&capture->target.child, err);
}

int loop_run(struct capture *capture, struct record_sink *sink, struct error *err)
{
	struct loop loop = {
		.capture = capture,
		.losses = polled_losses_create(capture),
		.waits = {
			[WAIT_RINGS] = { capture->set.poller, POLLIN, 0 },
			[WAIT_ENDING] = { ending_descriptor(), POLLIN, 0 },
			[WAIT_TARGET] = { -1, POLLIN, 0 },
			[WAIT_HOTPLUG] = { capture->hotplug, POLLIN, 0 },
			[WAIT_BARE_TASKS] = { catch_up_descriptor(capture->catch_up), POLLIN, 0 },
			[WAIT_READER] = { reader_descriptor(capture->options), 0, 0 },
			[WAIT_CHECKPOINT] = { checkpoints_descriptor(), POLLIN, 0 },
			[WAIT_NEWS] = { -1, POLLIN, 0 },
		},
		.tick_ns = BUSY_TICK_NS / 2,
		.next_interval = UINT64_MAX,
		.next_checkpoint = UINT64_MAX,
		.is_iterating = true,
	};
	const bool failed = start_threads(&loop, sink, err) || start_target(&loop, err) ||
			    wind_up(&loop, run_until_end(&loop, err), err);

	intervals_free(loop.intervals);
	polled_losses_free(loop.losses);
	checkpoints_free(loop.checkpoints);
	queue_free(loop.queue);
	return failed ? -1 : 0;
}
