/* The pieces of code that a compiler makes of one function, and which of them begin a call. */
#pragma once

#include "probes/user/functions.h"

/* Whether the symbol is a clone that has lost parameters, or had them reordered or replaced. */
bool clone_changes_arguments(const char *symbol);

/* gcc splits a function after its early returns, so that callers can inline only those. */
bool is_split_part(const struct user_function *function);

/* Whether the symbol is a C++ constructor's or destructor's, which has several variants. */
bool is_structor(const char *symbol);

/*
 * Removes what would count a call twice: a part whose function is there too, a variant of a
 * constructor or destructor that calls another, and Go's wrappers between its two conventions.
 */
void copies_drop_repeats(const struct user_functions *functions, user_function_refs *found);

/* An unrelated function that has the same code as this one and is not in `found`, or NULL. */
const struct user_function *copies_find_folded(const struct user_functions *functions,
					       const user_function_refs *found,
					       const struct user_function *function);

/* Whether the code in [start, end), as linked, may hold a jump to `target`. */
bool code_may_jump_to(const struct user_functions *functions, u64 start, u64 end, u64 target);
