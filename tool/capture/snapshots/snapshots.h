/* Reading the scripts' aggregates out of the kernel, as PRIVATE_AGGREGATE records. */
#pragma once

#include "script/script.h"
#include "timeline/order/order.h"

struct btl_control;
struct snapshots;

/* After loading. Adds the schemas of the keys to the catalog, and sets its has_*aggregates. */
struct snapshots *snapshots_create(const script_list *scripts, struct btl_control *control,
				   struct catalog *catalog, struct error *err);

/*
 * Adds what was gathered since the last call, and any updates lost, as records at time `end`.
 * Before the `last` call the scripts were told to stop. It runs on the thread that drains the
 * rings, so it must not wait for long.
 */
int snapshots_take(struct snapshots *snapshots, u64 start, u64 end, bool last, struct order *order,
		   struct error *err);

void snapshots_free(struct snapshots *snapshots);
