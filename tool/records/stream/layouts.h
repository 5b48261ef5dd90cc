/* The layouts of the kernel's records, as perf_event_open(2) gives them. */
#pragma once

#include <linux/perf_event.h>

#include "base/types.h"

/* perf's own record types, which the kernel's header lacks. */
enum {
	RECORD_USER_TYPES = 64,
	RECORD_PRIVATE = 65, /* retired by perf, which skips it: see records/stream/private.h */
	RECORD_FINISHED_ROUND = 68,
};

/* Newer than our headers. In a chain, the marker is followed by a cookie and no address. */
#define RECORD_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((u64)-640)
#define ATTR_DEFERS_CALLCHAIN (1ULL << 38) /* among the flags after read_format */

/* As attr.sample_regs_intr, this asks arm64 for its link register alone. */
#define SAMPLE_LINK_REGISTER (1ULL << 30)

/* What every event of our own streams has. */
#define STREAM_SAMPLE_FIELDS                                                            \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU)

#define NO_CPU UINT32_MAX
#define NO_TASK UINT32_MAX

#define BUILD_ID_MAX 20

/* The one-word fields that end a side-band record (sample_id), and those that open a sample. */
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define LEADING_FIELDS (TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)

struct mmap_body {
	u32 pid, tid;
	u64 start, length, offset;
	char path[];
};

struct mmap2_body {
	u32 pid, tid;
	u64 start, length, offset;
	union {
		struct {
			u32 major, minor;
			u64 inode, inode_generation;
		};
		struct { /* with PERF_RECORD_MISC_MMAP_BUILD_ID */
			u8 build_id_size, reserved[3];
			u8 build_id[BUILD_ID_MAX];
		};
	};
	u32 prot, flags;
	char path[];
};

struct comm_body {
	u32 pid, tid;
	char comm[];
};

/* FORK and EXIT. */
struct task_body {
	u32 pid, parent_pid, tid, parent_tid;
	u64 time;
};

struct lost_body {
	u64 id, count;
};

struct lost_samples_body {
	u64 count;
};

/* THROTTLE and UNTHROTTLE. */
struct throttle_body {
	u64 time, id, stream_id;
};

/* SWITCH_CPU_WIDE. SWITCH has no body. */
struct switch_body {
	u32 other_pid, other_tid;
};

struct ksymbol_body {
	u64 address;
	u32 length;
	u16 type, flags;
	char name[];
};

struct bpf_event_body {
	u16 type, flags;
	u32 id;
	u8 tag[8];
};

/*
 * In the stream a script's event is a tracepoint sample, so that perf prints its fields. Its raw
 * data opens with a tracepoint's eight common bytes, of which we use one for the true length.
 */
struct script_payload_head {
	u16 type; /* the event's attr.config */
	u8 flags;
	u8 padding; /* zero bytes at the end of the raw data that the script did not send */
	u32 tid;
};
