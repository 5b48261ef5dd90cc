/* Making the records that the kernel did not send. Each call appends one whole record to `out`. */
#pragma once

#include "base/containers/out.h"
#include "records/stream/catalog.h"
#include "records/stream/private.h"

#define SIDEBAND_TEXT_MAX 4095 /* as the kernel cuts a path */

/* Pads `fixed` and `text` (NULL for none) to 8 bytes, and adds the trailer of `event`. */
void build_sideband(struct out *out, const struct event *event, struct perf_event_header header,
		    struct record_origin origin, const void *fixed, size_t fixed_size,
		    const char *text);

void build_private(struct out *out, enum private_kind kind, struct record_origin origin,
		   const void *body, size_t body_size);
