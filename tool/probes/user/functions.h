/* What can be probed in an ELF file: its functions, at their file offsets, and its USDT probes. */
#pragma once

#include "kernel/sites.h"

struct script_host;

struct user_functions {
	site_list plain;    /* as the linker names them; an older version is name@VERSION */
	site_list indirect; /* IFUNC symbols, at their resolvers */
	bool stripped;	    /* only what it exports is known */
	bool is_go;
};

/* Reads the file's symbols, and those of its separate debug file. */
int user_functions_read(int fd, const char *path, const struct script_host *host,
			struct user_functions *functions, struct error *err);
void user_functions_free(struct user_functions *functions);

/* Adds those that the pattern stands for: by symbol, or by C++ or Rust name, arguments or not. */
void user_functions_select(site_list *sites, const site_list *all, const char *pattern);

/* A symbol as its source spells it, or NULL if it is not mangled. The caller frees it. */
char *user_function_source_name(const char *symbol, bool with_arguments);

/* Calls `visit` for each site of a USDT probe. `arguments` is in the assembler's words. */
void usdt_each(int fd,
	       void (*visit)(const char *provider, const char *name, const char *arguments,
			     void *context),
	       void *context);

/* The kernel raises a semaphore in the first writable mapping of its page: then the wrong one. */
bool usdt_semaphores_are_mapped_twice(int fd);

/* Where the code at a link-time address lies in the file, or 0. */
u64 user_file_offset(int fd, u64 address);

bool is_native_elf(int fd);

/* An entry of the dynamic section such as DT_RUNPATH, or NULL. The caller frees it. */
char *elf_dynamic_string(int fd, int tag);
