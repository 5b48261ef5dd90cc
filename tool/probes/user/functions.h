/* The functions of an ELF file, with their offsets and sizes. */
#pragma once

#include "kernel/sites.h"
#include "symbols/elf/file.h"

struct script_host;

/* Bits of user_function.flags. */
#define FUNCTION_INDIRECT 0x1 /* an IFUNC: this is its resolver */
#define FUNCTION_COLD 0x2     /* no function, but the unlikely part of one */
#define FUNCTION_LOCAL 0x4
#define FUNCTION_GO 0x8
#define FUNCTION_GO_ASSEMBLY 0x10
#define FUNCTION_GO_STACK_ABI 0x20 /* ABI0, where a symbol tells */
#define FUNCTION_EXPORTED 0x40

struct user_function {
	char *name;  /* as the linker has it; an older version is name@VERSION */
	u64 offset;  /* in the file */
	u64 address; /* as linked */
	u64 size;    /* 0 if unknown */
	u32 flags;
};

typedef VEC(const struct user_function *) user_function_refs;

struct user_functions {
	VEC(struct user_function) all; /* by offset, with an entry for each alias */
	struct elf_file file;
	struct elf_file symbols_file; /* open if the symbols are not in `file` */
	char *path;
	u32 pid;	 /* of a process whose files may include the debug file, or 0 */
	bool stripped;	 /* only what it exports is known */
	bool has_symtab; /* its own, or that of its debug file */
	bool is_go;
};

/* Reads the file's symbols, and those of its separate debug file. */
int user_functions_read(int fd, const char *path, const struct script_host *host,
			struct user_functions *functions, struct error *err);
void user_functions_free(struct user_functions *functions);

/* These return NULL if there is none. */
const struct user_function *user_function_at(const struct user_functions *functions, u64 offset);
const struct user_function *user_function_named(const struct user_functions *functions,
						const char *symbol);

/* The length of its name without the suffix of a clone, such as .isra.0, or a version. */
size_t user_function_stem_length(const struct user_function *function);

/*
 * Finds functions and their clones by symbol, or by C++ or Rust name with or without parameters.
 * Only what names none is taken as a wildcard, and then the result is true.
 */
bool user_functions_find(const struct user_functions *functions, const char *pattern,
			 user_function_refs *found);

/* A name such as main.(*Server).Handle or f(char*) only looks like one. */
bool user_name_is_pattern(const struct user_functions *functions, const char *name);

/* A symbol as its source spells it, or NULL if it is not mangled. The caller frees it. */
char *user_function_source_name(const char *symbol, bool with_arguments);

/* Where the code at a link-time address lies in the file, or 0. */
u64 user_code_offset(const struct elf_file *file, u64 address);
