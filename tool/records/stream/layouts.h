/* The bodies of the kernel's side-band records, as perf_event_open(2) gives them. */
#pragma once

#include "base/types.h"

#define BUILD_ID_MAX 20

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
