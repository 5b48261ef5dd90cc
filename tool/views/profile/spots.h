/*
 * Frames, each stored once as a place in a file: what pprof and Perfetto want of a stack. Processes
 * that map a file at different addresses share its spots. All zeroes is an empty set.
 */
#pragma once

#include "base/containers/intern.h"
#include "base/containers/out.h"
#include "symbols/elf/build_id.h"
#include "timeline/machine/machine.h"

#define KNOWN_SPOT_BITS 13

/* All ids here count from 1, and 0 stands for none. Those of text are for spots_text(). */
struct code_file {
	u32 path;
	struct build_id build_id;
	u64 bias;	     /* from an offset to its address in the first process that had it */
	u64 lowest, highest; /* of its spots' offsets */
	u32 spot_count;
	bool is_program;   /* and no library, kernel or JIT code */
	bool is_generated; /* by a JIT compiler */
	bool has_lines;
};

struct spot {
	u64 offset; /* in the file, or else an address; a caller's is inside its call */
	u32 file, name;
	u32 unnamed; /* as in struct frame */
	u32 inlined; /* 0, or 1 for the innermost call that is inlined here, 2 for the next... */
	u32 source_path, line;
};

struct spots {
	bool with_lines; /* which takes reading DWARF */
	struct intern texts;
	VEC(struct code_file) files;
	VEC(struct spot) all;

	struct intern file_keys, spot_keys;
	struct out scratch;
	struct known_spot {
		u64 serial;
		u32 id;
		bool after_call;
	} known[1 << KNOWN_SPOT_BITS];
};

/* Appends the id of each frame's spot, from the root. `pid` is whose stack it is, or NO_TASK. */
void spots_add_stack(struct spots *spots, struct machine *machine, u32 pid, struct stack stack,
		     u32_list *ids);

/* A spot that is only a name. */
u32 spots_add_note(struct spots *spots, const char *text);

/* Stores the text with its escapes, so that it is valid UTF-8 and safe in a terminal. */
u32 spots_add_text(struct spots *spots, const char *text);

/* When the stream has ended: gives a spot the name that its JIT compiler told late, if any. */
bool spots_name_late(struct spots *spots, struct machine *machine, struct spot *spot);

static inline const char *spots_text(const struct spots *spots, u32 id)
{
	return id ? spots->texts.entries.items[id - 1]->bytes : "";
}

/* Leaves an empty set. */
void spots_free(struct spots *spots);
