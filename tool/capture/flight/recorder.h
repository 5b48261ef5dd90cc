/*
 * The flight recorder. It takes the place of a recording's writer, keeps the latest records in
 * memory, and has a thread of its own write them out after a trigger.
 */
#pragma once

#include "base/containers/out.h"
#include "capture/flight/options.h"
#include "perfdata/write/writer.h"

struct recorder;

/* How often it needs a checkpoint. It drops records, and starts dumps, at those. */
u64 recorder_checkpoint_ns(const struct flight_options *options);

/* All that is pointed at must outlive the recorder. `symfs` may be NULL. */
struct recorder *recorder_create(const struct catalog *catalog, struct running_kernel *kernel,
				 const char *symfs, const struct flight_options *options,
				 const struct writer_options *output, struct error *err);

/* Never fails: a dump that cannot be written is told of, and recording goes on. */
struct record_sink *recorder_sink(struct recorder *recorder);

/* For the start of the run: what it keeps, and what the triggers are. */
void recorder_describe(const struct recorder *recorder, struct out *out);

/* Once the sink is finished: gives the closing notice. Fails if a dump was lost. */
int recorder_report(const struct recorder *recorder, struct error *err);

void recorder_free(struct recorder *recorder);
