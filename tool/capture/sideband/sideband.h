/*
 * The side-band thread. It has rings of its own, and wakes at each exec, mmap or BPF program load,
 * so that handlers can look at the process, file or program before it is gone. What they find joins
 * the main stream as records.
 */
#pragma once

#include "capture/rings/drain.h"
#include "timeline/order/order.h"

enum sideband_result {
	SIDEBAND_DONE,
	SIDEBAND_AGAIN, /* hand it the same record a moment later */
	SIDEBAND_TOO_BRIEF,
};

struct sideband_handler {
	const char *subject;			   /* names it in a loss */
	u32 type;				   /* the PERF_RECORD_* that it takes */
	void (*ask)(struct perf_event_attr *attr); /* sets the bit for that type */
	size_t state_size;			   /* of zeroed memory that it gets on every call */

	/* Runs on the thread, and appends whole records. */
	enum sideband_result (*handle)(void *state, const struct perf_event_header *header,
				       struct out *records);
	void (*free_state)(void *state); /* may be NULL */
};

/* A handler may backdate a record by this much, so that it sorts before the kernel's record. */
#define SIDEBAND_LEAD_NS NS_PER_MS

extern const struct sideband_handler program_handler, file_handler, command_line_handler;

/* Learns nothing of a new BPF program, but makes it news. */
extern const struct sideband_handler load_handler;

struct sideband;

/* Without `tells_news`, sideband_news() is -1. */
struct sideband *sideband_create(const struct target *target, bool tells_news);
void sideband_register(struct sideband *sideband, const struct sideband_handler *handler,
		       bool follows_target);

/* The thread's events, which the caller opens together with the main ones. */
struct event_set *sideband_events(struct sideband *sideband);

/* `bell` is that of struct control. */
int sideband_start(struct sideband *sideband, const struct bpf_map *bell, struct error *err);
int sideband_open_cpu(struct sideband *sideband, u32 cpu, struct error *err);

/*
 * Moves what the handlers learnt into `order`, and returns a time, `until` at most, up to which
 * nothing more will come. The caller releases records only that far. With no `order`, what they
 * learnt is dropped and counted.
 */
u64 sideband_collect(struct sideband *sideband, u64 until, struct order *order);

/*
 * A descriptor that is readable from when the target has mapped code, or anyone has loaded a BPF
 * program, until sideband_take_news() has returned true.
 */
int sideband_news(const struct sideband *sideband);
bool sideband_take_news(struct sideband *sideband);

enum sideband_fill {
	GAP_FILLED,
	GAP_NOT_YET, /* the thread has not come that far */
	GAP_LOST,
};

/* Adds the records about tasks that a main ring lacks, as those of `event`. Needs file_handler. */
enum sideband_fill sideband_fill_gap(struct sideband *sideband, const struct ring_gap *gap,
				     const struct event *event, struct order *order);

/* Handles the last records, collects the results, and adds the losses. */
void sideband_stop(struct sideband *sideband, u64 time, struct order *order);
void sideband_free(struct sideband *sideband);
