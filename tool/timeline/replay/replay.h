/* A recording as a source of records: ours in the order of the file, perf's in perf script's. */
#pragma once

#include "perfdata/read/reader.h"

struct replay;

struct replay_options {
	bool bpf_programs; /* start with those in the header of perf's files, as private records */

	/* Called every so often with the bytes read, or NULL. */
	void (*progress)(u64 done, u64 total, void *context);
	void *context;
};

/* The reader and its catalog must outlive the replay. */
struct replay *replay_create(struct reader *reader, const struct catalog *catalog,
			     const struct replay_options *options);
void replay_free(struct replay *replay);

/*
 * The record is valid until the next call. A damaged recording fails only after all the records
 * that lie before the damage. Do not call it again after INPUT_END or INPUT_FAILED.
 */
enum input_status replay_next(struct replay *replay, struct record *record, struct error *err);

/*
 * Feeds a whole recording to a sink, which needs only put(). Finishes the sink even if the
 * recording is damaged, and gives a notice if it is incomplete.
 */
int replay_into(struct record_sink *sink, struct reader *reader, const struct catalog *catalog,
		const struct replay_options *options, struct error *err);
