/*
 * How to get from an address to its caller, compiled to a few offsets and cached by address space.
 * All zeroes is an empty cache.
 */
#pragma once

#include "symbols/dso.h"
#include "symbols/dwarf/unwind.h"

#define STEP_CACHE_BITS 13

/* A process's code at one time. */
struct user_space {
	const struct unwind_arch *arch;
	const struct range_map *mappings; /* of dsos */
	u64 version;			  /* equal for equal mappings; 0 if there are none */
	u32 pid;
	u64 time;
};

enum step_kind {
	STEP_UNMAPPED,
	STEP_PLAIN,	/* by the offsets */
	STEP_BY_RULE,	/* by the whole rule: it has expressions, or uses other registers */
	STEP_OUTERMOST, /* where a thread starts */
	STEP_GO,	/* `frame_offset` is the size of the frame */
	STEP_GO_ASSEMBLY,
	STEP_GENERATED, /* JIT code without a rule */
	STEP_UNKNOWN,	/* a file's code without a rule */
};

struct step {
	u64 version, address;
	s32 frame_offset;		   /* of the CFA from `base` */
	s32 return_offset, pointer_offset; /* from the CFA; 0 if it is still in its register */
	u8 kind;
	u8 base;
	bool at_entry;	 /* of its file, where a process starts with a null frame pointer */
	bool has_record; /* it has saved the frame pointer and return address as the chain wants */
};

struct step_cache {
	struct step steps[1 << STEP_CACHE_BITS];
};

/* The file that is mapped there, or NULL, and the offset in it. */
struct dso *user_space_file(const struct user_space *space, u64 address, u64 *offset);

/* NULL if there is none. Valid until the next call. */
const struct cfi_rule *step_rule(const struct user_space *space, u64 address);

void step_compile(const struct user_space *space, u64 address, struct step *step);
void step_compile_in(const struct unwind_arch *arch, struct dso *file, u64 offset, u64 time,
		     struct step *step);

static inline struct step *step_slot(struct step_cache *cache, u64 version, u64 address)
{
	const u64 hash = (address + (version << 32)) * 0x9e3779b97f4a7c15ULL;

	return &cache->steps[hash >> (64 - STEP_CACHE_BITS)];
}

static inline bool step_is_for(const struct step *step, u64 version, u64 address)
{
	return step->address == address && step->version == version;
}

/* For a caller, `address` is inside its call. Valid until the next call. */
static inline const struct step *step_at(struct step_cache *cache, const struct user_space *space,
					 u64 address)
{
	struct step *step = step_slot(cache, space->version, address);

	if (unlikely(!step_is_for(step, space->version, address)))
		step_compile(space, address, step);
	return step;
}
