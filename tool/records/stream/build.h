/* Making the records that the kernel did not send. Each call appends one whole record to `out`. */
#pragma once

#include "base/containers/out.h"
#include "records/stream/catalog.h"
#include "records/stream/private.h"
#include "records/stream/record.h"

#define SIDEBAND_TEXT_MAX 4095 /* as the kernel cuts a path */

/* Pads `fixed` and `text` (NULL for none) to 8 bytes, and adds the trailer of `event`. */
void build_sideband(struct out *out, const struct event *event, struct perf_event_header header,
		    struct record_origin origin, const void *fixed, size_t fixed_size,
		    const char *text);

void build_private(struct out *out, enum private_kind kind, struct record_origin origin,
		   const void *body, size_t body_size);

/* Hands `sink` whole records that lie end to end. Stops at the first failure. */
int put_records(struct record_sink *sink, const struct catalog *catalog, const void *records,
		size_t size, struct error *err);

/* Builds a private record, and hands it to `sink`. */
int put_new_private(struct record_sink *sink, enum private_kind kind, struct record_origin origin,
		    const void *body, size_t body_size, struct error *err);
