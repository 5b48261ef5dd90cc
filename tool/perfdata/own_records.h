/* Our private records as a file has them, and those that carry the catalog. */
#pragma once

#include "perfdata/header/features.h"
#include "records/stream/private.h"

/* Appends a record as one part or several. `body` has head->body_size bytes. */
void own_record_write(struct out *out, const struct private_head *head, const void *body);

/*
 * Adds a part to `whole`, and returns 1 once that holds the record as it is in memory. Returns 0
 * for a record of this type that perf wrote.
 */
int own_record_join(struct out *whole, const struct perf_event_header *part, struct error *err);

/* The records that open a recording: PRIVATE_STREAM, then the schemas, then the events. */
void own_catalog_write(struct out *out, const struct catalog *catalog,
		       const struct features *features);

static inline bool own_record_is_of_catalog(const struct private_head *head)
{
	return head->kind == PRIVATE_STREAM || head->kind == PRIVATE_SCHEMA ||
	       head->kind == PRIVATE_EVENT;
}

/* Takes in one of them. The catalog has its events already. */
int own_catalog_read(const struct private_head *head, struct catalog *catalog,
		     struct features *features, struct error *err);
