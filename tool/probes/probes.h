/* Where a script's programs attach, and what runs them. */
#pragma once

#include "script/script.h"

struct bpf_map;
struct bpf_program;
struct order;

/* A program that runs on each sample. The capture opens its events and attaches it. */
struct script_sampler {
	struct bpf_program *program;
	const char *event;     /* as for -e; NULL for the run's own -e or -F event */
	u64 frequency, period; /* both 0: the run's */
};

/* A perf_event_array that the capture fills with a counting event for each CPU. */
struct script_counter {
	struct bpf_map *map;
	const char *event; /* as for -e */
};

typedef VEC(struct script_sampler) sampler_list;
typedef VEC(struct script_counter) counter_list;

/* Refuses an option that names no program of any of these scripts. */
int probes_check_options(struct script *const *scripts, size_t count,
			 const struct probe_options *options, struct error *err);

/* Before loading: reads the section names, chooses programs, and sets script->probes. */
int probes_prepare(struct script *script, const struct probe_options *options,
		   const struct script_host *host, struct error *err);

const sampler_list *probes_samplers(const struct script *script);
const counter_list *probes_counters(const struct script *script);

/* Attaches every loaded program but the samplers, and returns how many probes that made. */
int probes_attach(struct script *script, const struct script_host *host, struct error *err);

/* The programs that the tool runs itself, on the calling thread. */
int probes_run_begin(struct script *script, struct error *err);
int probes_run_end(struct script *script, struct error *err);

/* Runs the periodic programs that are due at `now`, and lowers *next to when the next one is. */
int probes_run_periodic(struct script *script, u64 now, u64 *next, struct error *err);

/* At the end, while still attached: adds the hits that the kernel skipped, as losses. */
void probes_report_misses(struct script *script, struct order *order, u64 time);

/* Detaches the probes of all these scripts side by side, since each may wait for the kernel. */
void probes_close(struct script *const *scripts, size_t count);
