/* The fields of a tracepoint's hit as a JSON object. */
#pragma once

#include "base/containers/out.h"
#include "records/tracepoint/layout.h"

/* The hit must be whole. */
void trace_fields_json(struct out *out, const struct trace_layout *layout, const u8 *data,
		       size_t size);
