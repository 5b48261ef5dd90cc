/* Whose a map is, and what the script's programs do with it or with a global. */
#pragma once

#include "script/patch/flow.h"

/* Whether the script's author declared it: it is neither the header's nor a section of globals. */
bool map_is_users(const struct bpf_map *map);

/* The loaded programs of an object. */
struct loaded_code {
	const struct bpf_object *object;
	VEC(struct loaded_program {
		struct code code;
		struct flow flow;
	})
	programs;
};

void loaded_code_open(struct loaded_code *loaded, const struct bpf_object *object);
void loaded_code_close(struct loaded_code *loaded);

/* The values of a map, or `size` bytes at `offset` in a section of globals. */
struct place {
	const struct bpf_map *map;
	u32 offset, size;
};

/* What the instructions may do with a place. They show a `*total += 1` as plainly as the source. */
struct map_use {
	bool named, looked_up, written, deleted_from;
	bool carried_on; /* a new value is made from the old one */
	bool shared;	 /* by atomic arithmetic */
	bool passed_on;	 /* a value goes into an event, another map or an elapsed time */
	bool is_buffer;	 /* an event, or another map's key or value, is put together there */
	bool escapes;	 /* to code that is not followed */
};

/* `summed` may be NULL, or has a flag for each byte: it is set if the programs add to that byte. */
struct map_use map_use_of(const struct loaded_code *loaded, struct place place, bool *summed);

/* Whether it only carries data from one probe, or one line, to the next. */
static inline bool map_use_is_scratch(const struct map_use *use)
{
	if (use->is_buffer && !use->shared)
		return true;
	return !use->carried_on && !use->escapes &&
	       (use->passed_on || (use->looked_up && use->deleted_from));
}
