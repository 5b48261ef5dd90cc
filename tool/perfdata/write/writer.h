/* Writing a capture as a perf.data file or pipe. */
#pragma once

#include "records/stream/catalog.h"
#include "records/stream/record.h"
#include "symbols/kernel/running_kernel.h"

struct writer;

struct writer_options {
	const char *path; /* "-" for standard output, in the pipe format */
	u32 compression;  /* a zstd level, or 0 */
};

/* The catalog is complete, and outlives the writer. `kernel` lasts until the last record. */
struct writer *writer_create(const struct catalog *catalog, struct running_kernel *kernel,
			     const struct writer_options *options, struct error *err);

/* Into an empty file, which the caller closes. The records must bring their kernel symbols. */
struct writer *writer_create_in(int fd, const struct catalog *catalog,
				const struct writer_options *options, struct error *err);

struct record_sink *writer_sink(struct writer *writer);
u64 writer_size(const struct writer *writer); /* bytes written so far */

/* What it was given and has not written: after a failure, what the recording lacks. */
struct unwritten {
	u64 events, samples, aggregates;
};

struct unwritten writer_unwritten(const struct writer *writer);
void writer_free(struct writer *writer);
