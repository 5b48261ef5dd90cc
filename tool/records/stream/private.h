/*
 * The tool's own records. In a file they have a type that perf skips, and a long one is cut into
 * parts; in memory each is whole, whatever its size.
 */
#pragma once

#include "records/stream/layouts.h"

#define PRIVATE_MAGIC 0x6c746662 /* "bftl" */
#define PRIVATE_VERSION 2
#define PRIVATE_BODY_MAX (256U << 20)

/* Recordings hold these numbers: add to the end. A reader skips kinds that it does not know. */
enum private_kind {
	PRIVATE_STREAM = 1,	    /* facts about the whole recording: perfdata/ */
	PRIVATE_SCHEMA = 2,	    /* a payload type: records/schema/schema.h */
	PRIVATE_EVENT = 3,	    /* an event's kind and schema: perfdata/ */
	PRIVATE_END = 4,	    /* the recording is complete: perfdata/ */
	PRIVATE_LOSS = 5,	    /* records/stream/loss.h */
	PRIVATE_AGGREGATE = 6,	    /* records/stream/aggregate.h */
	PRIVATE_KERNEL_SYMBOLS = 7, /* symbols/kernel/excerpt.h */
	PRIVATE_BPF_PROGRAM = 8,    /* records/stream/bpf_program.h */
	PRIVATE_BPF_BTF = 9,	    /* records/stream/bpf_program.h */
	PRIVATE_FILE = 10,	    /* a mapped file's identity */
	PRIVATE_CMDLINE = 11,	    /* a process's arguments */
	PRIVATE_SCRIPT_SYMBOL = 12, /* a u64: the next KSYMBOL at this address is of our script */
	PRIVATE_WAKEUP = 13,	    /* the record's tid is being woken: scheduling.h */
	PRIVATE_USER_SYMBOLS = 14,  /* timeline/names/excerpt.h */
	PRIVATE_LATE_SYMBOLS = 15,  /* timeline/names/excerpt.h */
	PRIVATE_ASLEEP = 16,	    /* no body: the record's thread is blocked as the run starts */
	PRIVATE_UNFINISHED = 17,    /* records/stream/loss.h */
	PRIVATE_STOPPED = 18,	    /* no body: tracing ends here */
	PRIVATE_STACK_HORIZON = 19, /* a u64: no later aggregate has an older stack; then holds */
	PRIVATE_SUBVOLUME = 20,	    /* records/stream/details.h */
	PRIVATE_MAPPINGS_LOST = 21, /* no body: no earlier user mapping can be relied on */
	PRIVATE_RUN_DELAY = 22,	    /* the record's tid gets a CPU at last: scheduling.h */
	PRIVATE_SAMPLED_SPAN = 23,  /* a u64: the duration of a call that has just ended */
	PRIVATE_DUMP = 24,	    /* the recording is a flight recorder's dump: see below */
	PRIVATE_CODE_SINCE = 25,    /* a u64: before then, the pid may have had other code */
	PRIVATE_COUNTED = 26,	    /* the event that `profile` counts: perfdata/ */

	/* Never in a recording. */
	PRIVATE_INTERVAL_END = 0xfffc, /* no body: capture/snapshots/sums.h */
	PRIVATE_CHECKPOINT = 0xfffd,   /* capture/run/checkpoints.h */
	PRIVATE_TRIGGER = 0xfffe,      /* capture/run/checkpoints.h */
	PRIVATE_UNCOUNTED = 0xffff,    /* capture/stacks/copy.h */
};

/* Of a PRIVATE_DUMP. */
struct dump_body {
	u64 start, end;
	u64 wanted_start; /* if memory cut the dump short; else `start` */
	u64 trigger_time; /* of the first */
	u64 triggers;	  /* that it was written for */
	u64 missed;	  /* of those, the ones before `start` */
	char trigger[96]; /* the first: an event's name, dump(), SIGUSR2, or the end of the run */
};

/* A script has put the stack that `pid` had at `time` into a map of its own, or has let it go. */
struct stack_hold {
	u64 time;
	u32 pid;
	u32 is_held;
};

static inline u64 stack_hold_key(u32 pid, u64 time)
{
	return time ^ (u64)pid << 42;
}

struct private_head {
	struct perf_event_header header; /* in memory, size is that of this struct */
	u32 magic;
	u16 version;
	u16 kind;
	u64 time;
	u32 pid, tid, cpu;
	u32 body_size;	 /* of the whole body */
	u32 part_offset; /* where this part's bytes belong in it; 0 in memory */
	u32 reserved;
};

/* Where a record belongs on the timeline. */
struct record_origin {
	u64 time;
	u32 pid, tid, cpu;
};

static inline struct record_origin origin_at(u64 time)
{
	return (struct record_origin){ time, NO_TASK, NO_TASK, NO_CPU };
}

static inline struct private_head private_head(enum private_kind kind, struct record_origin origin,
					       u32 body_size)
{
	return (struct private_head){
		.header = { .type = RECORD_PRIVATE, .size = sizeof(struct private_head) },
		.magic = PRIVATE_MAGIC,
		.version = PRIVATE_VERSION,
		.kind = kind,
		.time = origin.time,
		.pid = origin.pid,
		.tid = origin.tid,
		.cpu = origin.cpu,
		.body_size = body_size,
	};
}
