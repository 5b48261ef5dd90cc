/*
 * What a stream's records refer to: its events, their payload types, and the machine that made it.
 * The source fills it before the first record. Only a pipe may add to it later.
 */
#pragma once

#include "base/containers/table.h"
#include "base/containers/vec.h"
#include "base/error.h"
#include "records/stream/layouts.h"

struct schema;
struct trace_format;
struct trace_formats;

/* Recordings hold these numbers. */
enum event_kind {
	EVENT_SAMPLED = 0,    /* a PMU or software event */
	EVENT_TRACEPOINT = 1, /* the kernel's */
	EVENT_SCRIPT = 2,     /* an EVENT, or what a plain libbpf script sends */
	EVENT_PRINT = 3,      /* one printf() of a script */
	EVENT_BPF_OUTPUT = 4, /* perf's own; has a schema only if the user named the script */
	EVENT_SIDEBAND = 5,   /* a dummy that has no samples */
	EVENT_SWITCH_OUT = 6, /* where a thread left its CPU: for --off-cpu, never shown itself */
};

/* Where a sample_type puts the id and the time, in words after the record's header. */
struct sample_layout {
	u8 leading_size; /* of the words that open a sample, in bytes */
	u8 id_word, time_word;
};

struct event {
	u32 index; /* in catalog.events */
	enum event_kind kind;
	char *name; /* as perf prints it: cpu-clock, sched:sched_switch, bpf:slow_read */
	struct perf_event_attr attr; /* as in a file: a script's event is a tracepoint */
	struct sample_layout layout; /* of attr.sample_type: see event_change_attr() */
	VEC(u64) ids;		     /* in our streams just one, for all CPUs */
	const struct schema *schema;
	const struct trace_format *tracepoint; /* the format of a kernel tracepoint */
};

struct file_build_id {
	char *path;
	u8 size;
	u8 bytes[BUILD_ID_MAX];
};

struct catalog {
	VEC(struct event *) events;
	struct table events_by_id;
	VEC(struct schema *) schemas;	     /* owned; records name them by index */
	struct trace_formats *tracepoints;   /* owned; NULL without tracepoints */
	VEC(struct file_build_id) build_ids; /* from a file's header */
	struct event counted; /* that `profile` counts in the kernel; else it has no name */

	bool live;
	bool has_aggregates;
	bool has_stack_aggregates; /* so mappings must be kept after their process has gone */

	/*
	 * What the reader cannot hide about perf's recordings. All are false for our own streams.
	 */
	bool prints_like_perf;	   /* text keeps perf script's defaults, even the odd ones */
	bool piped;		   /* perf's pipe format: events may be added after the start */
	bool lacks_kernel_symbols; /* so they come from the running kernel, if it is the same */
	bool trusts_paths;	   /* a file without a build id is whatever is at its path now */
	bool has_data_mappings;	   /* mappings that are not code give names to data addresses */

	char *hostname, *release, *arch; /* as uname gives them, or NULL */
	u32 cpus_online, cpus_possible;
	VEC(char *) command_line;
	u64 reference_wall_ns, reference_ns; /* one instant on both clocks, or 0 */
};

/* The kind follows from `attr`; the caller may correct it. `name` is copied. */
struct event *catalog_add_event(struct catalog *catalog, const struct perf_event_attr *attr,
				const char *name);
void catalog_add_id(struct catalog *catalog, struct event *event, u64 id);

/* The way to change an event's sample_type. */
void event_change_attr(struct event *event, const struct perf_event_attr *attr);

/* Takes the schema over, and returns its index. */
u32 catalog_add_schema(struct catalog *catalog, struct schema *schema);

/* The name without "bpf:", as JSON and --during have it. */
const char *event_short_name(const struct event *event);

static inline bool event_is_from_script(const struct event *event)
{
	return event->kind == EVENT_SCRIPT || event->kind == EVENT_PRINT;
}

/* Whether it has samples that a view shows. */
static inline bool event_is_shown(const struct event *event)
{
	return event->kind != EVENT_SIDEBAND && event->kind != EVENT_SWITCH_OUT;
}

/* A record's time in nanoseconds since 1970. The catalog must have a reference_wall_ns. */
static inline u64 catalog_wall_ns(const struct catalog *catalog, u64 time)
{
	return catalog->reference_wall_ns + time - catalog->reference_ns;
}

void catalog_free(struct catalog *catalog);
