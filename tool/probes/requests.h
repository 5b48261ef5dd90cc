/* The perf events that a script asks the capture to open for it. */
#pragma once

#include "base/containers/vec.h"

struct bpf_map;
struct bpf_program;

/* A program that runs on each sample. The capture opens its events and attaches it. */
struct script_sampler {
	struct bpf_program *program;
	const char *event; /* as for -e; NULL for the run's own -e or -F event */
};

/* A perf_event_array that the capture fills with a counting event for each CPU. */
struct script_counter {
	struct bpf_map *map;
	const char *event; /* as for -e */
};

typedef VEC(struct script_sampler) sampler_list;
typedef VEC(struct script_counter) counter_list;
