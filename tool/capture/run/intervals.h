/* The snapshots of --interval, taken on a thread of their own: reading a large map is slow. */
#pragma once

#include "capture/run/polled_losses.h"
#include "capture/snapshots/snapshots.h"
#include "timeline/order/order.h"

struct intervals;

/* Runs on that thread after a snapshot, and may add records of the snapshot's time. */
typedef void snapshot_sequel(void *context, u64 time, struct order *order);

/*
 * The first interval begins at `start`. `losses`, unless NULL, are read with each snapshot. If it
 * `has_parts`, a PRIVATE_INTERVAL_END follows each interval's last snapshot, and `snapshots` may be
 * NULL.
 */
struct intervals *intervals_create(struct snapshots *snapshots, struct polled_losses *losses,
				   const struct catalog *catalog, u64 start, bool has_parts,
				   struct error *err);

/* Starts a snapshot. If the last one is still being taken, this interval joins the next. */
void intervals_end_one(struct intervals *intervals);

/* Starts a snapshot that ends no interval. Only while none is being taken. */
void intervals_take_part(struct intervals *intervals, snapshot_sequel *sequel, void *context);

/* The same for the totals so far, in a run that takes no other kind of snapshot. */
void intervals_preview(struct intervals *intervals);

/* Whether a snapshot has been started and not collected. */
bool intervals_are_busy(const struct intervals *intervals);

/*
 * Moves a finished snapshot's records to `order`. While one is being taken, lowers *complete so
 * that the records after it wait for it.
 */
int intervals_collect(struct intervals *intervals, struct order *order, u64 *complete,
		      struct error *err);

void intervals_wait(struct intervals *intervals);

/* Waits for the snapshot in hand and collects it. Sets *start to where the last interval begins. */
int intervals_stop(struct intervals *intervals, struct order *order, u64 *start, struct error *err);

void intervals_free(struct intervals *intervals);
