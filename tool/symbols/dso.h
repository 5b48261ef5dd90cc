/* A mapped ELF file, or a process's JIT code. Each part is loaded on first use. */
#pragma once

#include "symbols/cfi/cfi.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/go/pclntab.h"
#include "symbols/jit/code.h"
#include "symbols/jit/runtime.h"
#include "symbols/symbol_table.h"

struct segment {
	u64 offset, size, address;
};

struct dso {
	struct refcount refs;
	const struct file_sources *sources;
	struct file_identity identity;
	struct jit_code jit;  /* if its pid is not 0 */
	bool is_anonymous;    /* JIT code that was met in memory that is no file's */
	enum runtime runtime; /* that it is, or that made this JIT code */

	/* Which parts have been tried. */
	bool has_symbols, has_cfi, has_debug_info, has_debug_frame;
	bool is_absent, is_other_build, has_told;
	bool is_lost;			/* a binary that a live run can no longer read */
	struct build_id found_build_id; /* of the file that the symbols came from */
	VEC(struct segment) segments;
	struct symbol_table symbols;
	bool is_unwindable; /* the binary was found, and the next three were read from it */
	struct cfi eh_frame;
	u64 entry;
	go_frame_list go_frames;
	struct cfi debug_frame; /* for code that .eh_frame does not cover */
	u64 debug_frame_bias;
	struct debug_info debug_info;

	/* The labels that came with a recording, by offset; and those that went into one. */
	bool is_recorded, is_sent, is_announced;
	struct range_map recorded, sent;
	const struct range_map *late; /* or NULL */
	u64 late_number;
	u64 sent_round; /* the keeper's: what it sent in earlier ones does not count */

	/* For dso_set.c. */
	struct dso_set *set;
	u64 hash;
	struct dso *same_hash, *older, *newer;

	char name[]; /* as perf gives it */
};

/* The file is opened through a process. One that was just sampled is likeliest to be alive. */
static inline void dso_seen_in(struct dso *dso, u32 pid, const struct range *range)
{
	dso->identity.mapped.pid = pid;
	dso->identity.mapped.start = range->start;
	dso->identity.mapped.end = range->end;
}

/*
 * `offset` is in the file; for JIT code it is the address, and the code that was there at `time`
 * counts. What the runtime has logged by `now` is read first.
 */
bool dso_find_name(struct dso *dso, u64 offset, u64 time, u64 now, struct code_name *name);

/* What a frame shows as its file. */
static inline const char *dso_shown_name(const struct dso *dso)
{
	return dso->jit.dump_file.path ?: dso->name;
}

/* After a look-up. A live run of the whole system does not learn each file's id at the start. */
static inline struct build_id dso_build_id(const struct dso *dso)
{
	return dso->identity.build_id.size ? dso->identity.build_id : dso->found_build_id;
}

/* After a look-up: whether it is a file that has shown no sign of being a binary. */
static inline bool dso_may_hold_jit(const struct dso *dso)
{
	return !dso->segments.count && !dso->identity.build_id.size && !dso->is_recorded;
}

/* How many addresses a live run could not name because their binary was gone. */
u64 dso_lost_addresses(void);

/* NULL if there is none. Valid until the next call. */
const struct cfi_rule *dso_unwind_rule(struct dso *dso, u64 offset, u64 time);

/* For code without a rule: what Go's table says, or NULL, and how far on the entry point it is. */
const struct go_frame *dso_go_frame(struct dso *dso, u64 offset);
u64 dso_past_entry(struct dso *dso, u64 offset);

struct source_line dso_source_line(struct dso *dso, u64 offset);

/* NULL if nothing is known. */
const struct inlined_calls *dso_inlined_calls(struct dso *dso, u64 offset);

/* The object of a range of user code, or NULL. */
static inline struct dso *dso_of(struct refcount *object)
{
	return object ? container_of(object, struct dso, refs) : NULL;
}

/* Frees all that was read. */
void dso_unload(struct dso *dso);
