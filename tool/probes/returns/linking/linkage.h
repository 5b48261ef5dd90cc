/* Where a jump through the GOT leads: the files that the dynamic linker may bind it to. */
#pragma once

#include "probes/returns/decode/elf_code.h"
#include "probes/returns/decode/values.h"
#include "probes/returns/linking/libraries.h"

struct relocation;

/* The probed file, or one that its functions jump into. */
struct module {
	int fd;
	struct elf_code code;
	struct user_functions own_functions; /* of all but the probed file */
	VEC(struct relocation) relocations;  /* by address; read at first use */
	bool has_relocations;
	bool is_glibc;	   /* or has it linked in */
	u64 stream_tables; /* of glibc, once they have been seen */
};

struct place {
	struct module *module;
	u64 address;
};

typedef VEC(struct place) place_list;

struct linkage {
	const struct script_host *host;
	struct module probed;
	library_list libraries; /* found at first use */
};

/* The caller keeps `fd` and `functions`, which are those of the probed file. */
int linkage_open(struct linkage *linkage, int fd, const struct user_functions *functions,
		 const struct script_host *host, struct error *err);
void linkage_close(struct linkage *linkage);

/* The address in the same file that the word at `slot` holds once it is relocated, or 0. */
u64 module_pointer(struct module *module, u64 slot);

/* The address that this value is, if an instruction that computes it takes one. */
u64 module_address_taken(struct module *module, struct known_value value);

/*
 * Adds every function that the word at `slot` may point to: each definition of its symbol, and each
 * choice of an IFUNC. One too many costs a breakpoint, but never a wrong result.
 */
int linkage_resolve(struct linkage *linkage, struct module *module, u64 slot, place_list *targets,
		    struct error *err);
