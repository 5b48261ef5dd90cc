/* How private records are stored in a file, and the private records that hold the catalog. */
#pragma once

#include "perfdata/header/features.h"
#include "records/stream/private.h"

/* Appends a record as one part or several. `body` has head->body_size bytes. */
void own_record_write(struct out *out, const struct private_head *head, const void *body);

/*
 * Adds a part to `whole`. Returns 1 when the record is complete, and 0 if more parts must follow or
 * if it is an old perf's own record of type 65.
 */
int own_record_join(struct out *whole, const struct perf_event_header *part, struct error *err);

/* The records that open a recording: PRIVATE_STREAM, then the schemas, then the events. */
void own_catalog_write(struct out *out, const struct catalog *catalog,
		       const struct features *features);

static inline bool own_record_is_of_catalog(const struct private_head *head)
{
	return head->kind == PRIVATE_STREAM || head->kind == PRIVATE_SCHEMA ||
	       head->kind == PRIVATE_EVENT || head->kind == PRIVATE_COUNTED;
}

/* Applies one of those to the catalog, which already has its attrs. */
int own_catalog_read(const struct private_head *head, struct catalog *catalog,
		     struct features *features, struct error *err);
