/*
 * The maps and globals that a script declares by itself and that hold its results. A loader would
 * know which those are and what they mean; here that is read from their names, types and uses.
 */
#pragma once

#include "records/schema/schema.h"

struct bpf_map;
struct bpf_object;
struct script;

struct result_options {
	string_list printed; /* --print-map NAME */
	string_list linear;  /* --linear-slots NAME[=STEP] */
};

struct plain_result {
	const char *name;
	bool chosen; /* by the user, so printed even if it looks like scratch space or is empty */

	/* A map; or the section that holds a global, and `count` elements of it if it is an array.
	 */
	struct bpf_map *map;
	bool is_global;
	u32 offset, count;
	u8 *initial; /* a global's first value */

	/* Either is NULL if there is nothing to show, and once the catalog has taken it. */
	struct schema *key_schema, *value_schema;
	u32 key_size, value_size;

	/* A histogram within the value. Its slots are not in value_schema. */
	struct slots {
		u32 offset, count, size;
		u64 step; /* 0 for powers of two */
	} slots;

	struct bpf_map *stacks; /* what the DISPLAY_STACK fields refer to, or NULL */
};

typedef VEC(struct plain_result) plain_result_list;

int plain_results_check_options(struct script *const *scripts, size_t count,
				const struct result_options *options, struct error *err);

/* A stack id does not say which map it is of, so there must be just one. Else NULL. */
struct bpf_map *only_stack_map(const struct bpf_object *object);

/* Before loading. Of a script written with the header, only those that the options name. */
int plain_results_find(const struct script *script, const struct result_options *options,
		       plain_result_list *results, struct error *err);

/* After loading: drops those whose entries the script deletes again, such as start times. */
void plain_results_drop_scratch(const struct script *script, plain_result_list *results);

void plain_results_free(plain_result_list *results);
