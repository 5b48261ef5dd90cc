/* Bytes of a known type, as text or as JSON. */
#pragma once

#include "records/payload.h"

/* Fills a stencil of the schema. No payload fits it unless the members have a fixed size. */
void value_make_stencil(struct schema *schema, bool json);

/* What a script sent: `a=1 b=2`, or an object. It may be shorter or longer than its type. */
void value_fields(struct out *out, const struct payload *payload);
