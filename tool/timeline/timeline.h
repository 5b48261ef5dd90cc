/*
 * The last stage: applies each record to the machine's state and the ledger, and shows it to a
 * view.
 */
#pragma once

#include "timeline/spans/join.h"
#include "timeline/view.h"

/* Which records reach the view. The machine's state is updated from all of them. */
struct timeline_filter {
	string_list comms;
	u32_list pids, tids, cpus;
	u64 from_time, until_time; /* inclusive; until_time 0 for no end */
};

struct timeline_options {
	struct span_options spans;
	struct machine_options machine;
	struct timeline_filter filter;
};

struct timeline;

/* The first three arguments must outlive the timeline. With no view, it only keeps the ledger. */
struct timeline *timeline_create(const struct catalog *catalog,
				 const struct timeline_options *options, struct view *view,
				 struct error *err);
struct record_sink *timeline_sink(struct timeline *timeline);
struct ledger *timeline_ledger(struct timeline *timeline);
const struct slowest *timeline_slowest(const struct timeline *timeline); /* or NULL */
void timeline_free(struct timeline *timeline);
