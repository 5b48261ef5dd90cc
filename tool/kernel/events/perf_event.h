/* Opening perf events, and explaining why not. */
#pragma once

#include <linux/perf_event.h>

#include "records/clock_event.h"
#include "records/stream/record.h"

/* With STREAM_SAMPLE_FIELDS, every sample of a stream starts like this, */
struct sample_start {
	struct perf_event_header header;
	u64 id, ip;
	u32 pid, tid;
	u64 time;
	u32 cpu, reserved;
};

/* and every other record ends like this. */
struct trailer {
	u32 pid, tid;
	u64 time;
	u32 cpu, reserved;
	u64 id;
};

static inline const struct trailer *trailer_of(const struct perf_event_header *header)
{
	return (const struct trailer *)((const u8 *)header + header->size) - 1;
}

/* Sets what all events of a run share: the clock, and the id, task and time in each record. */
void perf_attr_for_stream(struct perf_event_attr *attr);

/* An event that counts nothing, to own a ring or to ask for side-band records. */
struct perf_event_attr perf_attr_dummy(void);

/* An event that a BPF program sends payloads to. */
struct perf_event_attr perf_attr_bpf_output(void);

/* Opens the event on the calling thread, and closes it again. Sets errno. */
bool perf_can_open(const struct perf_event_attr *attr);

/* The bare system call, close-on-exec. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);

/* Turns the errno of a failed perf_open() into its cause and the way out. Returns -1. */
int perf_open_failed(const struct perf_event_attr *attr, const char *name, struct error *err);
