/*
 * The stage in front of a recording's writer. It looks up each user address that a view could, and
 * passes the names on as records, so that the recording prints the same without the binaries.
 */
#pragma once

#include "records/stream/record.h"

struct name_keeper;

/* All three must outlive the keeper. `symfs` may be NULL. */
struct name_keeper *name_keeper_create(const struct catalog *catalog, const char *symfs,
				       struct record_sink *next);
struct record_sink *name_keeper_sink(struct name_keeper *keeper);
void name_keeper_free(struct name_keeper *keeper);

/*
 * For a stream that will be cut. Call these between records. Each name is sent again at its next
 * use, so that the records from here on need none from before. Returns the new round's number.
 */
u64 name_keeper_start_over(struct name_keeper *keeper);

/* Stops waiting for late names of the JIT code that has not run since before that round. */
void name_keeper_forget_before(struct name_keeper *keeper, u64 round);

/* Sends the JIT names that have come late, as the end of the stream does. */
int name_keeper_send_late_names(struct name_keeper *keeper, struct error *err);
