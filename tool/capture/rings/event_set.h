/* Perf events that share one ring on each CPU. */
#pragma once

#include "base/containers/table.h"
#include "capture/rings/ring.h"
#include "capture/target/target.h"
#include "records/stream/catalog.h"

struct bpf_map;
struct bpf_program;
struct script_output;

enum source_role {
	ROLE_SIDEBAND, /* runs from the first moment, on every CPU */
	ROLE_OUTPUT,   /* a script's bpf-output; the same */
	ROLE_COUNTER,  /* read by a script; the same, and has no ring */
	ROLE_SAMPLES,  /* runs once all is attached, on the CPUs of -C */
	ROLE_WAKEUPS,  /* the same, but on every CPU; each sample becomes a PRIVATE_WAKEUP */
	ROLE_SAMPLER,  /* as ROLE_SAMPLES, but drives a script's program; its samples are dropped */
};

/* One of a source's file descriptors. */
struct instance {
	int fd;
	u32 tid;
	u64 lost; /* as far as it has been reported */
};

typedef VEC(struct instance) instance_list;

/* An event as the kernel has it: once for each CPU, and for each thread of a target. */
struct source {
	enum source_role role;
	char *name;
	struct perf_event_attr attr;
	bool follows_target;	   /* else it sees every task */
	const struct event *event; /* what its records belong to in the stream, or NULL */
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
	u64 last_time; /* of the newest record read */
	u64 busy_time; /* the same, as of the last pass that found many */
};

struct event_set {
	const struct target *target;
	VEC(struct source *) sources;
	struct table sources_by_id;
	struct cpu_ring *rings; /* by CPU; the ring is unmapped if the CPU was never online */
	size_t ring_size;
	u32 watermark; /* the bytes in a ring that wake its reader */
	int poller;    /* an epoll descriptor, readable when a ring is */
	bool checked;  /* the first event_set_open() has seen which CPUs have each event */
	bool started;
};

void event_set_init(struct event_set *set, const struct target *target);
struct source *event_set_add(struct event_set *set, enum source_role role, const char *name,
			     const struct perf_event_attr *attr);

void source_free(struct source *source); /* of one that was never opened, or is closed */

/* How many descriptors event_set_open() will take. */
u64 event_set_descriptors(const struct event_set *set);

/* Opens everything on every online CPU. After a failure or event_set_close() it may be tried again.
 */
int event_set_open(struct event_set *set, struct error *err);

/* Opens what a CPU that has come online lacks. */
int event_set_open_cpu(struct event_set *set, u32 cpu, struct error *err);

/* Enables the sources that wait for the start, and disables them, or all. */
void event_set_start(struct event_set *set);
void event_set_stop(struct event_set *set, bool all);

void event_set_close(struct event_set *set);
void event_set_free(struct event_set *set);

/* Whether its instances belong to threads, and so outlive a CPU going offline. */
static inline bool source_is_per_thread(const struct event_set *set, const struct source *source)
{
	return source->follows_target && target_is_tasks(set->target);
}
