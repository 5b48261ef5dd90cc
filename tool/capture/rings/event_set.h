/* Perf events that share one ring on each CPU. */
#pragma once

#include "base/containers/table.h"
#include "bpftrace-lite/stamp_abi.h"
#include "capture/rings/ring.h"
#include "capture/target/target.h"
#include "records/stream/catalog.h"

struct bpf_map;
struct bpf_program;
struct script_output;

enum source_role {
	/* Enabled as soon as they are open, on every CPU: */
	ROLE_SIDEBAND,
	ROLE_OUTPUT,  /* a script's bpf-output */
	ROLE_STACKS,  /* a bpf-output of stack_copy.h */
	ROLE_COUNTER, /* read by a script; writes to no ring */
	/* Enabled once all probes are attached: */
	ROLE_SAMPLES,	/* on the CPUs of -C */
	ROLE_SCHEDULER, /* on every CPU; see scheduler.h */
	ROLE_SAMPLER, /* on the CPUs of -C; runs a script's program, and its samples are dropped */
};

/* Where the copies of the user stack come from, for a source whose stacks are to be whole. */
enum source_stacks {
	STACKS_AS_SAMPLED,
	STACKS_BY_KERNEL,  /* inside each sample */
	STACKS_BY_PROGRAM, /* ahead of it, from the source below */
	STACKS_IN_PIECES,
};

/* One of a source's file descriptors. */
struct instance {
	int fd;
	u32 tid;
	u64 lost; /* the lost records that have been reported so far */
};

typedef VEC(struct instance) instance_list;

/* One event of the run. It is opened on each CPU and, where it must be, for each thread. */
struct source {
	enum source_role role;
	char *name;
	struct perf_event_attr attr;
	bool follows_target;	   /* else it sees every task */
	bool ignores_cpus;	   /* those of -C */
	bool only_in_probes;	   /* a second source of its event: see filter/probe_time.h */
	bool stays_with_threads;   /* it cannot be filtered, and must not see other tasks */
	bool is_dormant;	   /* not opened until that is needed */
	const struct event *event; /* what its records belong to in the stream, or NULL */
	enum source_stacks stacks;
	const struct script_output *output;
	struct bpf_program *program;
	struct bpf_map *map;	  /* a perf_event_array that gets each CPU's event, */
	u32 map_row;		  /* in this row */
	instance_list *instances; /* by CPU */
	u64 throttles;		  /* not yet reported */
};

struct cpu_ring {
	struct ring ring;
	int owner;
	u64 last_time;	/* of the newest record read */
	u64 busy_time;	/* last_time as of the last pass that found many records */
	u64 gaps_until; /* the end of its last struct ring_gap */
};

struct event_set {
	const struct target *target;
	VEC(struct source *) sources;
	struct table sources_by_id;
	const struct source *sources_by_stamp[BTL_MAX_STAMP + 1];
	struct cpu_ring *rings; /* by CPU; the ring is unmapped if the CPU was never online */
	size_t ring_size;
	size_t wanted_ring_size; /* for copies of stacks, or 0 */
	u32 watermark;		 /* the bytes in a ring that wake its reader */
	int poller;		 /* an epoll descriptor, readable when a ring is */
	bool checked; /* the first event_set_open() has seen which CPUs have each event */
	bool started;
};

void event_set_init(struct event_set *set, const struct target *target);
struct source *event_set_add(struct event_set *set, enum source_role role, const char *name,
			     const struct perf_event_attr *attr);

void source_free(struct source *source); /* of one that was never opened, or is closed */

/* How many descriptors event_set_open() will take. */
u64 event_set_descriptors(const struct event_set *set);

/* Opens all sources on all online CPUs. May be retried after a failure or event_set_close(). */
int event_set_open(struct event_set *set, struct error *err);

/* Opens what a CPU that has come online lacks. */
int event_set_open_cpu(struct event_set *set, u32 cpu, struct error *err);

/* Opens a dormant source on all CPUs. */
int event_set_wake(struct event_set *set, struct source *source, struct error *err);

/* Opens a per-thread source for one more thread, on all CPUs. */
int event_set_open_thread(struct event_set *set, struct source *source, u32 tid, struct error *err);

/* Whether any is open, or would be opened now. */
bool event_set_has_thread_events(const struct event_set *set);

/* Enable and disable the sources that wait for the start. With `all`, stops the others too. */
void event_set_start(struct event_set *set);
void event_set_stop(struct event_set *set, bool all);

/* After the start: disables one source or enables it again, with all that inherited from it. */
void event_set_pause(const struct event_set *set, const struct source *source, bool paused);

void event_set_close(struct event_set *set);
void event_set_free(struct event_set *set);

/*
 * Whether its instances belong to threads, and so outlive a CPU going offline. An event for the
 * whole CPU is better: its timer does not start afresh in each task, and no exec ends it. But a
 * program on a tracepoint would filter for everyone who uses that.
 */
static inline bool source_is_per_thread(const struct event_set *set, const struct source *source)
{
	return source->follows_target && target_is_tasks(set->target) &&
	       (set->target->sample_filter < 0 || source->attr.type == PERF_TYPE_TRACEPOINT ||
		source->stays_with_threads);
}

/* Whether it follows COMMAND or -p with events that see every task. */
static inline bool source_is_filtered(const struct event_set *set, const struct source *source)
{
	return source->follows_target && target_is_tasks(set->target) &&
	       !source_is_per_thread(set, source);
}
