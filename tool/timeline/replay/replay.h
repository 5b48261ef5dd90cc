/* A recording as the source of records. */
#pragma once

#include "perfdata/read/reader.h"

struct replay_options {
	bool bpf_programs; /* hand on those in the header of perf's files, as private records */

	/* Called every so often with the bytes read, or NULL. */
	void (*progress)(u64 done, u64 total, void *context);
	void *context;
};

/*
 * Feeds the sink and finishes it, even when the recording turns out to be damaged. Ours are in
 * order already; perf's are put in the order that perf gives them. Tells of an incomplete one.
 * The sink needs only put().
 */
int replay(struct reader *reader, const struct catalog *catalog,
	   const struct replay_options *options, struct record_sink *sink, struct error *err);
