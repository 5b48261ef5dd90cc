/* Asking the kernel what went missing, and putting the answers on the timeline. */
#pragma once

#include "capture/rings/event_set.h"
#include "capture/target/control.h"
#include "timeline/order/order.h"

/* The attr.read_format that these need of every source. */
u64 losses_read_format(void);

/* A loss of this source's records, in their unit. NULL stands for side-band records. */
struct loss loss_of_source(enum loss_cause cause, const struct source *source, u64 count,
			   const char *remedy);

/*
 * Adds what each event on this CPU has lost to a full ring since the last call. `reported` is the
 * count in LOST records, which covers all of the ring's events together. It is used only without
 * PERF_FORMAT_LOST.
 */
void losses_of_ring(struct event_set *set, struct record_origin origin, u64 reported,
		    struct order *order);

void losses_of_throttling(struct event_set *set, u64 time, struct order *order);

/* These two are for the end of the run. */
void losses_of_output_calls(const struct control *control, u64 time, struct order *order);
void losses_of_multiplexing(const struct event_set *set, u64 time, struct order *order);
