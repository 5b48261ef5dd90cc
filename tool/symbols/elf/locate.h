/* Finding the ELF file behind a mapping, and its debug file. A file of another build is refused. */
#pragma once

#include "symbols/elf/build_id.h"
#include "symbols/elf/file.h"
#include "symbols/elf/mapped_file.h"

#define VDSO_NAME "[vdso]"

/* Where a stream's files may be. */
struct file_sources {
	const char *symfs; /* or NULL */
	bool live;	   /* its processes may still be there */
	bool check_inodes; /* a file without a build id must be the inode that was mapped */
	bool same_release; /* it comes from a kernel like the running one */
	bool is_monotonic; /* its clock, which is then also that of a jitdump */
};

struct file_identity {
	struct mapped_file mapped; /* its latest mapping */
	struct build_id build_id;

	/* For a file without a build id, whose inode may be written over or used again. */
	u32 edition;	    /* grows with each change that we saw */
	u64 learnt_at;	    /* the time of its PRIVATE_FILE record, else of the mapping */
	u64 mapped_wall_ns; /* or 0 */
};

enum locate_result {
	LOCATE_FOUND,
	LOCATE_ABSENT,
	LOCATE_OTHER_BUILD,
};

enum locate_result locate_binary(const struct file_sources *sources,
				 const struct file_identity *identity, struct elf_file *binary);

/* By .gnu_debuglink, build id, path or debuginfod: the first that has the section `needed`. */
bool locate_debug_file(const struct file_sources *sources, const struct file_identity *identity,
		       const struct elf_file *binary, const char *needed, struct elf_file *debug);

/* The binary whose DWARF refers to further files. */
struct debug_owner {
	const char *symfs;
	char *path;
	u32 pid;
};

struct debug_owner debug_owner_of(const struct file_sources *sources,
				  const struct file_identity *identity); /* free its path */

/* Is shown each candidate until it returns true. It may take the file over. */
typedef bool file_acceptor(struct elf_file *file, void *context);

/* The supplement at `path`, which is absolute or relative to the file `from`. */
bool locate_supplement(const struct debug_owner *owner, const struct elf_file *from,
		       const char *path, const struct build_id *id, file_acceptor *accept,
		       void *context);

/* Split DWARF: the binary's .dwp, and the .dwo of a unit that was compiled in `folder`. */
bool locate_package(const struct debug_owner *owner, file_acceptor *accept, void *context);
bool locate_split_unit(const struct debug_owner *owner, const char *folder, const char *name,
		       file_acceptor *accept, void *context);

/* MiniDebugInfo: the packed symbols that Fedora and RHEL leave in a stripped file. */
bool locate_packed_symbols(const struct elf_file *binary, struct elf_file *packed);

/* What to add to an address in the debug file: not 0 if the binary was prelinked afterwards. */
u64 debug_file_bias(const struct elf_file *binary, const struct elf_file *debug);
