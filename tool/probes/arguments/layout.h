/* Where the arguments and results of a function's copy are: by convention, checked by DWARF. */
#pragma once

#include "probes/arguments/words.h"
#include "probes/dwarf/signature.h"

struct layout {
	struct words arguments, results;
	struct signature signature;
	bool has_signature;
	bool may_lack_result; /* the compiler drops one that no caller uses, and does not say */
};

/* `subprograms` may be NULL. */
void layout_of_function(const struct user_functions *functions, struct subprograms *subprograms,
			const struct user_function *function, struct layout *layout);
void layout_of_inlined(const struct user_functions *functions, struct subprograms *subprograms,
		       struct inlined_copy *copy, struct layout *layout);
void layout_free(struct layout *layout);

/* A line for each parameter and result, after `indent`, with its words where those differ. */
void layout_describe(struct layout *layout, const char *indent, struct out *out);
