/* The files that the target may have loaded, and the functions that each exports. */
#pragma once

#include "base/containers/table.h"
#include "probes/user/functions.h"

struct export
{
	const char *name;
	u64 address;
	bool is_ifunc;
	size_t previous; /* 1 + the index of the last before it with the same hash, or 0 */
};

struct library {
	struct elf_file file;
	char *path;
	dev_t device;
	ino_t inode;
	VEC(struct export) exports;
	struct table last_by_hash; /* like export.previous */
	struct module *module;	   /* for linkage.c, once a jump leads there */
};

typedef VEC(struct library) library_list;

/* Any of them may override a symbol, as an allocator does free(). `probed` comes first. */
void libraries_find(library_list *libraries, const struct user_functions *probed,
		    const struct script_host *host);
void libraries_close(library_list *libraries);

/* Goes through the versions of a function: pass NULL for the first. NULL after the last. */
const struct export *library_next_export(const struct library *library, const char *name,
					 const struct export *after);
