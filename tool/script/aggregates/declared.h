/* The maps in which a script keeps results: the header's aggregates, and plain libbpf maps. */
#pragma once

#include "base/types.h"
#include "bpftrace-lite/aggregate_abi.h"
#include "script/aggregates/plain.h"
#include "script/script.h"

/* What --map-size calls the header's stack-trace maps. */
#define STACKS_NAME "stacks"

/* An aggregate or a stopwatch of the header's. */
struct declared_aggregate {
	const char *name;
	struct btl_shape shape;
	u32 offset; /* of its struct btl_aggregate in .data */
	struct bpf_map *cells, *hot;
	struct schema *key_schema; /* NULL without a key, and once the catalog has taken it */
	u32 key_offset, key_size;  /* within the maps' keys */
	bool has_stack;
};

struct aggregate_maps {
	VEC(struct declared_aggregate) declared;
	struct bpf_map *data, *writers, *stacks[BTL_STACK_TIERS];
	plain_result_list plain;
	bool beyond_target; /* the run has a target, which the plain results ignore */
};

/* Refuses an option that names a map which none of the scripts has. */
int aggregate_maps_check_options(const script_list *scripts, const struct script_options *options,
				 struct error *err);

/* Sets script->aggregates, with the plain results, to which options may then give formats. */
int aggregate_maps_open(struct script *script, const struct script_options *options,
			struct error *err);

/* Before loading: finds the header's aggregates, and sizes all maps. */
int aggregate_maps_prepare(struct script *script, const struct script_options *options,
			   const struct script_host *host, struct error *err);

void aggregate_maps_free(struct script *script);
