/* The maps in which a script keeps results: the header's aggregates, and plain libbpf maps. */
#pragma once

#include "script/script.h"

/* Before loading: finds them, sizes them, and sets script->aggregates. */
int aggregate_maps_prepare(struct script *script, const struct script_options *options,
			   const struct script_host *host, struct error *err);

void aggregate_maps_free(struct script *script);
