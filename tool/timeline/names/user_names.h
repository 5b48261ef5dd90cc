/*
 * Names for user addresses: from the recording, the mapped file or the process's JIT compiler.
 * Some come only when the stream ends, as from a JVM that writes its map at exit.
 */
#pragma once

#include "base/containers/intern.h"
#include "records/stream/record.h"
#include "symbols/dso_set.h"
#include "timeline/machine/tasks.h"
#include "timeline/names/excerpt.h"

/* Past this many, a JIT address without a name gets none later. */
#define UNNAMED_ADDRESSES_MAX (1U << 18)

/* Hears of each look-up. `name` is NULL if there is none. */
struct name_listener {
	void (*hear)(struct name_listener *listener, struct dso *dso, struct user_symbol place,
		     const struct code_name *name);
};

struct user_names {
	struct tasks *tasks; /* set these two; the rest starts as zero */
	struct dso_set *dsos;
	struct name_listener *listener;
	bool makes_no_frames; /* so nothing points at recorded names, and they go with their file */

	struct intern unnamed; /* of unnamed_address; the value is the first time it was met */
	VEC(struct refcount *) owned; /* files with recorded names, and those names */
	struct table late;	      /* range maps of labels, by the number in their records */
};

struct unnamed_address {
	struct dso *jit;
	u64 address;
};

/* A user address that is to be named. */
struct name_query {
	u32 pid;
	u64 past; /* the time of the address space, or 0 for the present one */
	u64 time; /* when the code ran */
	u64 now;
};

/* Sets the names of a frame that has its `file` and `file_offset`. It may change those two. */
void user_names_describe(struct user_names *names, const struct name_query *query,
			 struct frame *frame);

/* Call it for each user mapping, once its process has it. */
void user_names_take_mapping(struct user_names *names, const struct mapped_file *mapped);

/* These take the two kinds of record. They trust nothing. */
void user_names_take_symbols(struct user_names *names, const struct record *record);
void user_names_take_late_symbols(struct user_names *names, const struct record *record);

/* At the end of the stream: reads the runtimes' files once more. */
void user_names_finish(struct user_names *names);

static inline const struct unnamed_address *user_names_unnamed(const struct user_names *names,
							       u32 number)
{
	return (const void *)names->unnamed.entries.items[number - 1]->bytes;
}

/* Then, the name for a frame's `unnamed` number. */
bool user_names_find_late(struct user_names *names, u32 number, struct code_name *name);

/* Drops the unnamed addresses of code with an earlier `sent_round`, and renumbers the rest. */
void user_names_forget_unnamed(struct user_names *names, u64 round);

/*
 * Appends to the body of a PRIVATE_USER_SYMBOLS what earlier ones have said of this address, if
 * anything.
 */
void user_names_repeat(struct user_names *names, u32 pid, u64 address, struct out *body);

/* Before the dso set. */
void user_names_free(struct user_names *names);
