/* Bytes of a known type, as text or as JSON. */
#pragma once

#include "records/payload.h"

/* What a script sent: `a=1 b=2`, or an object. It may be shorter or longer than its type. */
void value_fields(struct out *out, const struct schema *schema, const void *data, size_t size,
		  const struct payload_context *context, bool json);
