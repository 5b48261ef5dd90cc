/* One record of the stream, parsed, and the interface of a stage that takes records. */
#pragma once

#include "records/stream/catalog.h"

/* Everything points into the record's bytes, and is valid only during the call that hands it on. */
struct record {
	const struct perf_event_header *header; /* native byte order, aligned for u64 */
	const struct event *event;		/* NULL for a private record */
	u64 time;				/* 0: it describes the state at the start */
	u32 pid, tid, cpu; /* of the sample or the trailer; else NO_TASK and NO_CPU */

	/*
	 * What lies between the header and the trailer, at least as large as its struct in
	 * records/stream/layouts.h, and with a NUL in its string. For a sample: its raw data,
	 * possibly unaligned; of a script event just the bytes that the script sent.
	 */
	const void *body;
	u32 body_size;
	u32 private_kind; /* an enum private_kind, or 0 */

	/* Samples only. */
	u64 ip, addr, period;
	const u64 *callchain; /* with PERF_CONTEXT_* markers */
	u32 callchain_depth;
	u32 user_stack_size;
	const u8 *user_stack;
	const u64 *user_regs;	/* one for each bit of attr.sample_regs_user, or NULL */
	u64 link_register;	/* arm64's, at the event itself, or 0 */
	const u64 *read_values; /* PERF_SAMPLE_READ, laid out by attr.read_format, or NULL */
};

/* Fails on a record that is cut short or names no event of the catalog. */
int record_parse(const struct catalog *catalog, const struct perf_event_header *header,
		 struct record *record, struct error *err);

/* The time alone, for ordering; 0 if it has none or is damaged. */
u64 record_time(const struct catalog *catalog, const struct perf_event_header *header);

/* Prefetches the first two cache lines of a record. */
static inline void record_prefetch(const struct perf_event_header *header)
{
	__builtin_prefetch(header);
	__builtin_prefetch((const u8 *)header + 64);
}

/* Its length in memory: for a private record the head and the whole body, padded to 8. */
size_t record_size(const struct perf_event_header *header);

/* Over whole records that lie end to end. Their sizes are trusted. */
#define for_each_record(header, records, size)                                   \
	for (const struct perf_event_header *(header) = (const void *)(records); \
	     (uintptr_t)(header) - (uintptr_t)(records) < (size);                \
	     (header) = (const void *)((const u8 *)(header) + record_size(header)))

/* A stage of the pipeline. It gets records in their final order, on one thread. */
struct record_sink {
	int (*put)(struct record_sink *sink, const struct record *record, struct error *err);

	/* The source has nothing more for now: pass on what is buffered. `now` is 0 in a replay. */
	int (*flush)(struct record_sink *sink, u64 now, struct error *err);

	/* The stream has ended. */
	int (*finish)(struct record_sink *sink, struct error *err);
};
