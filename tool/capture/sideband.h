/*
 * The side-band thread. Its own rings wake it at each record, which it hands to handlers while the
 * record's subject still exists. What they learn joins the main stream as records.
 */
#pragma once

#include "timeline/order.h"

struct sideband;

struct sideband_options {
	const u32_list *cpus;
	const u32_list *tids; /* the threads to follow, with their children; none for all tasks */
	bool on_exec;	      /* start following at their exec */
	bool programs, files, command_lines; /* the handlers that are wanted */
};

struct sideband *sideband_start(const struct sideband_options *options, struct error *err);

/* Follows a CPU that has come online. */
void sideband_add_cpu(struct sideband *sideband, u32 cpu);

/*
 * Moves what the handlers learnt into `order`, and returns a time, `until` at most, up to which
 * nothing more will come. The caller releases records only that far.
 */
u64 sideband_collect(struct sideband *sideband, u64 until, struct order *order);

/* Handles what is left, collects it, and frees everything. */
void sideband_stop(struct sideband *sideband, struct order *order);
