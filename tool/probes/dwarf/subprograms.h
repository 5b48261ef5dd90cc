/* Finding a function in a file's DWARF: its own code by address, and its inlined copies by name. */
#pragma once

#include <dwarf.h>

#include "probes/user/functions.h"
#include "symbols/dwarf/debug_info.h"

struct subprograms {
	struct debug_info info;
	struct table by_address; /* of the units that have been searched */
	struct table searched;
	dev_t device;
	ino_t inode;
};

struct inlined_copy {
	Dwarf_Die die;
	u64 entry; /* as linked; 0 if the DWARF does not tell */
	u64 somewhere;
};

typedef VEC(struct inlined_copy) inlined_copy_list;

/* NULL if the file has no DWARF. The latest file stays open, as several probes often name it. */
struct subprograms *subprograms_open(const struct user_functions *functions);
void subprograms_forget(void);

/* The function that starts at this address, as linked. */
bool subprogram_at(struct subprograms *subprograms, u64 address, Dwarf_Die *die);

/* The copies of these functions, and of those that have `name` as their symbol or source name. */
void subprograms_find_inlined(struct subprograms *subprograms, const user_function_refs *functions,
			      const char *name, inlined_copy_list *copies);

/* The function or parameter of the source that a clone or an inlined copy stands for. */
Dwarf_Die die_origin(Dwarf_Die *die);

/* Its symbol, or failing that its name; or NULL. */
const char *die_symbol(Dwarf_Die *die);

/* These also look in the origin and the declaration. */
u64 die_number(Dwarf_Die *die, u32 attribute);
bool die_flag(Dwarf_Die *die, u32 attribute);
bool die_reference(Dwarf_Die *die, u32 attribute, Dwarf_Die *target);

#define die_for_each_child(child, parent)                                                  \
	for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) ? NULL : &child; more_; \
	     more_ = dwarf_siblingof(&child, &child) ? NULL : &child)
