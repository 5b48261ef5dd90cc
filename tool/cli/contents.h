/* What a stream and its scripts hold, which decides whether an option can act on them. */
#pragma once

#include "records/stream/catalog.h"
#include "script/state.h"

struct stream_contents {
	bool events; /* or samples */
	bool aggregates, intervals;
	bool stacks;
	bool cpus, switches;
};

/* All that the stream may come to hold. `scripts_send` is false if their events never fire. */
struct stream_contents contents_of(const struct catalog *catalog, bool scripts_send);

/* The set of premises about scripts that these do not meet. */
u32 unmet_by_scripts(const script_list *scripts, bool loaded);
