/* The records in which a recording keeps the user names that it uses. */
#pragma once

#include "base/containers/cursor.h"
#include "base/containers/out.h"
#include "symbols/label.h"

/*
 * PRIVATE_USER_SYMBOLS is a list of these, each followed by its name and a NUL. It comes before the
 * first record that needs them. An entry without a name says only that the file could be read.
 *
 * PRIVATE_LATE_SYMBOLS is a u64 that stands for one process's JIT code, then such a list. It comes
 * first with one nameless entry, when that code has an address without a name. If the runtime names
 * such addresses afterwards, it comes again at the end, with those names and time 0.
 */
struct user_symbol {
	/* Which code it is: what this process had at this address, at this time or (0) now. */
	u32 pid, flags;
	u64 time, address;

	/* Offsets in the file; for JIT code, addresses. */
	u64 start, end, origin;
};

#define USER_SYMBOL_OF_JIT 1

static inline void user_symbol_write(struct out *body, struct user_symbol symbol,
				     const struct code_name *name)
{
	symbol.start = name->start;
	symbol.end = name->end;
	symbol.origin = name->origin;
	out_object(body, symbol);
	out_bytes(body, name->name, strlen(name->name) + 1);
}

/* False at the end of the list. */
static inline bool user_symbol_next(struct cursor *body, struct user_symbol *symbol,
				    struct code_name *name)
{
	cursor_copy(body, symbol, sizeof(*symbol));
	*name = (struct code_name){ symbol->start, symbol->end, symbol->origin,
				    cursor_string(body) };
	return !body->failed;
}
