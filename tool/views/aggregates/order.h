/* The order of an aggregate's keys: by its result, or as --sort says. */
#pragma once

#include "base/containers/out.h"
#include "views/aggregates/distribution.h"
#include "views/options.h"

/* The largest comes first. An aggregate that lacks the statistic goes by its result. */
s128 order_rank(const struct distribution *distribution, enum key_order order);

/* Appends bytes that sort as the key should: numbers by their value, and names by their text. */
void order_spell_key(struct out *out, const struct schema *schema, const u8 *key, u32 size,
		     const struct payload_context *context);
