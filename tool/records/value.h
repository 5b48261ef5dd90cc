/* Bytes of a known type, as text or as JSON. */
#pragma once

#include "records/payload.h"

/* Replaces `stencil` with that of the schema's members. It stays empty if they have no fixed size.
 */
void value_compile(struct stencil *stencil, const struct schema *schema, bool json);

/* What a script sent: `a=1 b=2`, or an object. It may be shorter or longer than its type. */
void value_fields(struct out *out, const struct payload *payload);
