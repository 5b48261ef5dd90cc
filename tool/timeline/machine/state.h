/* The inside of a machine, shared by machine.c, which keeps it up, and stacks.c, which reads it. */
#pragma once

#include "symbols/dwarf/unwind.h"
#include "timeline/machine/frame_cache.h"
#include "timeline/machine/kernel_space.h"
#include "timeline/machine/machine.h"

struct machine {
	const struct catalog *catalog;
	bool has_started;
	const struct unwind_arch *arch;
	u32 max_stack;
	enum inlined_frames inlined;
	u64 now;

	struct tasks tasks;
	struct mapped_files files;
	struct kernel_space kernel;
	struct bpf_sources *bpf;

	/* What the functions of machine.h return. */
	struct frame leaf, single, stack[STACK_FRAMES_MAX], inlined_stack[STACK_FRAMES_MAX];
	struct out source_line;

	struct frame_cache frames;
};

/* Looks at the catalog, which is complete only once records flow. */
void machine_start(struct machine *machine);
