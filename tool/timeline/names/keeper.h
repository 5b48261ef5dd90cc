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
