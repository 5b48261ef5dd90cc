/* What a call in a plain script says of its payload: where it goes, its type and its size. */
#pragma once

#include "script/object/output_calls.h"

/* The map in an expression such as `&events` or `(void *)&events`, or NULL. */
struct bpf_map *payload_map(const struct script *script, const char *expression);

/* The type that the call's data pointer points at, or 0. */
u32 payload_pointee(const struct script *script, const struct constant *call);

/* Refuses a constant size that no record can hold. */
int payload_check_size(u32 size, struct error *err);

struct payload {
	const char *name;	   /* of the event */
	const struct bpf_map *map; /* which may declare a type; or NULL */
	u32 pointee, size;
};

struct schema *payload_schema(const struct script *script, struct payload payload,
			      const struct output_options *options, struct error *err);
