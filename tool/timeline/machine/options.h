/* How the user wants addresses resolved. */
#pragma once

#include "base/types.h"

struct machine_options {
	const char *symfs; /* where user binaries are, or NULL */
	u32 max_stack;	   /* 0 for no limit */
	bool user_only;	   /* the kernel's frames get no names, so its symbols are not read */

	/* It names nothing in hindsight, so exited tasks can go at checkpoints. */
	bool forgets_exited;

	/* Whether stacks have a frame for each inlined call. Reading DWARF is slow. */
	enum inlined_frames {
		INLINED_DEFAULT, /* shown only in perf's own DWARF recordings, as in perf */
		INLINED_SHOWN,
		INLINED_HIDDEN,
	} inlined;
};
