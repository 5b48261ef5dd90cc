/* A machine's state. machine.c updates it, and frames/ resolves addresses from it. */
#pragma once

#include "symbols/kernel/bpf_sources.h"
#include "symbols/unwind/walk.h"
#include "timeline/machine/frames/frame_cache.h"
#include "timeline/machine/kernel_space.h"
#include "timeline/machine/options.h"
#include "timeline/names/user_names.h"

#define NAMED_CHAINS 1024

struct machine {
	const struct catalog *catalog;
	bool has_started, user_only, forgets_exited;
	const struct unwind_arch *arch;
	u32 max_stack;
	enum inlined_frames inlined;
	u64 now, pruned_at;

	struct tasks tasks;
	struct mapped_files files;
	struct user_names names;
	struct kernel_space kernel;
	struct bpf_sources *bpf;

	/* What the functions of machine.h return. */
	struct frame leaf, single, stack[STACK_FRAMES_MAX], inlined_stack[STACK_FRAMES_MAX];
	struct out source_line;

	struct frame_cache frames;
	u64 named_chains[NAMED_CHAINS]; /* their hashes, for machine_name_stack() */
	struct step_cache steps;
	struct user_stack unwound;
};

/* Reads the catalog. Call it at the first record: the catalog is incomplete before that. */
void machine_start(struct machine *machine);
