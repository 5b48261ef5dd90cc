#include "capture/run/intervals.h"

#include "base/alloc.h"
#include "base/text/units.h"
#include "base/worker.h"

struct intervals {
	struct worker *worker;
	u64 asked_at; /* for a snapshot that has not been collected; else 0 */
	bool has_parts, ends_interval;

	/* The worker's. */
	struct snapshots *snapshots;
	struct polled_losses *losses;
	struct order *records;
	u64 start;
	snapshot_sequel *sequel; /* or NULL */
	void *context;
	bool previews;
	bool failed;
	struct error error;
};

static void take_snapshot(void *context)
{
	struct intervals *intervals = context;
	const u64 end = monotonic_ns();

	if (intervals->previews) {
		intervals->failed = snapshots_preview(intervals->snapshots, intervals->start, end,
						      intervals->records, &intervals->error);
		return;
	}
	intervals->failed = intervals->snapshots &&
			    snapshots_take(intervals->snapshots, intervals->start, end, false,
					   intervals->records, &intervals->error);
	if (intervals->losses)
		polled_losses_read(intervals->losses, end, false, intervals->records);
	if (intervals->sequel)
		intervals->sequel(intervals->context, end, intervals->records);
	intervals->start = end;
}

struct intervals *intervals_create(struct snapshots *snapshots, struct polled_losses *losses,
				   const struct catalog *catalog, u64 start, bool has_parts,
				   struct error *err)
{
	struct intervals *intervals = NEW(struct intervals);

	intervals->snapshots = snapshots;
	intervals->losses = losses;
	intervals->records = order_create(catalog);
	intervals->start = start;
	intervals->has_parts = has_parts;
	intervals->worker = worker_create(take_snapshot, intervals);
	if (intervals->worker)
		return intervals;
	fail_errno(err, "cannot start the thread that reads the maps");
	intervals_free(intervals);
	return NULL;
}

void intervals_take_part(struct intervals *intervals, snapshot_sequel *sequel, void *context)
{
	intervals->sequel = sequel;
	intervals->context = context;
	intervals->asked_at = monotonic_ns();
	worker_start(intervals->worker);
}

void intervals_end_one(struct intervals *intervals)
{
	intervals->ends_interval = true;
	if (!intervals->asked_at)
		intervals_take_part(intervals, NULL, NULL);
}

void intervals_preview(struct intervals *intervals)
{
	intervals->previews = true;
	intervals_take_part(intervals, NULL, NULL);
}

bool intervals_are_busy(const struct intervals *intervals)
{
	return intervals->asked_at;
}

static int collect(struct intervals *intervals, struct order *order, struct error *err)
{
	intervals->asked_at = 0;
	order_move(order, intervals->records);
	order_refill(intervals->records, order);
	if (intervals->has_parts && intervals->ends_interval)
		order_add_private(order, PRIVATE_INTERVAL_END, origin_at(intervals->start), NULL,
				  0);
	intervals->ends_interval = false;
	if (!intervals->failed)
		return 0;
	*err = intervals->error;
	return -1;
}

int intervals_collect(struct intervals *intervals, struct order *order, u64 *complete,
		      struct error *err)
{
	if (!intervals->asked_at)
		return 0;
	if (worker_is_idle(intervals->worker))
		return collect(intervals, order, err);
	*complete = MIN(*complete, intervals->asked_at - 1);
	return 0;
}

void intervals_wait(struct intervals *intervals)
{
	worker_wait(intervals->worker);
}

int intervals_stop(struct intervals *intervals, struct order *order, u64 *start, struct error *err)
{
	worker_wait(intervals->worker);
	*start = intervals->start;
	return collect(intervals, order, err);
}

void intervals_free(struct intervals *intervals)
{
	if (!intervals)
		return;
	worker_free(intervals->worker);
	order_free(intervals->records);
	free(intervals);
}
