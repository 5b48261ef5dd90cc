/* Writing one dump. It shares nothing with the recorder but chunks, so any thread can do it. */
#pragma once

#include "capture/flight/buffer.h"
#include "capture/flight/files.h"
#include "records/stream/catalog.h"
#include "records/stream/private.h"

struct dump {
	struct dump_body about;
	u64 checkpoint_time; /* of the one that ends it, or 0 */
	struct out prelude;  /* the state before the first chunk */
	chunk_list chunks;   /* those that end by about.start only bring the state up to then */
	const struct event *span; /* the event of the spans that triggered it, or NULL */
	u64 span_count;
};

/* Empties `dump`, and tells the user what became of it. Returns whether it was written. */
bool dump_write(struct dump *dump, const struct catalog *catalog, u32 compression,
		struct dump_files *files);
