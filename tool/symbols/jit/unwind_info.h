/* Unwind rules for JIT functions. All zeroes has none loaded. */
#pragma once

#include "symbols/cfi/rule.h"
#include "symbols/jit/dump.h"

struct jit_unwind_info {
	struct cfi_rule
		*last; /* JIT functions are many and their rules short, so no more are kept */
};

/* These give the rule at an offset in a function, or NULL. It is valid until the next call. */
const struct cfi_rule *jit_dumped_rule(struct jit_unwind_info *info,
				       const struct jit_function *function, u64 offset);

/* `python -X perf` logs no unwind data, and before 3.14 its trampolines keep no frame pointer. */
const struct cfi_rule *jit_trampoline_rule(struct jit_unwind_info *info, u64 size, u64 offset);

void jit_unwind_info_free(struct jit_unwind_info *info);
