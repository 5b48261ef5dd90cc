/* Reading the scripts' aggregates out of the kernel, as PRIVATE_AGGREGATE records. */
#pragma once

#include "script/script.h"
#include "timeline/order/order.h"

struct btl_control;
struct snapshots;

/* After the scripts are loaded. */
struct snapshots *snapshots_create(const script_list *scripts, struct btl_control *control,
				   struct error *err);

/*
 * Adds to `order`, as records at time `end`, what was gathered since the previous call and any lost
 * updates. Stop the scripts before the `last` call. The aggregates' schemas must be in the catalog.
 *
 * Any one thread at a time may call this. It writes only to `snapshots`, `order` and the
 * generation in the control block.
 */
int snapshots_take(struct snapshots *snapshots, u64 start, u64 end, bool last, struct order *order,
		   struct error *err);

/* In a run without intervals: adds the totals so far, which the last snapshot will have too. */
int snapshots_preview(struct snapshots *snapshots, u64 start, u64 end, struct order *order,
		      struct error *err);

/* Whether any so far has had something in it. */
bool snapshots_had_rows(const struct snapshots *snapshots);

void snapshots_free(struct snapshots *snapshots);
