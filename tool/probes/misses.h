/* The hits for which the kernel did not run a program. */
#pragma once

#include "probes/probe.h"
#include "records/stream/loss.h"

struct order;

/* Adds what the kernel has counted for this probe to the stream, as losses. */
void probe_report_misses(const struct probe *probe, struct order *order, u64 time,
			 bool checks_calls);

void probe_report_loss(struct order *order, u64 time, enum loss_cause cause, u64 count,
		       const char *subject, const char *remedy);
