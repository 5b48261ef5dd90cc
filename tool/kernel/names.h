/* What the running kernel offers to probe. Each list is read once, when it is first asked for. */
#pragma once

#include "kernel/sites.h"

#if defined(__x86_64__)
#define SYSCALL_PREFIX "__x64_sys_"
#elif defined(__aarch64__)
#define SYSCALL_PREFIX "__arm64_sys_"
#endif

/* Every function in kallsyms, at its address, or at 0 where addresses are hidden. */
const site_list *kernel_text_symbols(void);

/*
 * The functions that are safe to probe by wildcard: those that ftrace can patch or, without ftrace,
 * all of kallsyms. Older kernels list only the names, and then every address is 0.
 */
const site_list *kernel_traceable_functions(void);

/* The functions that BTF describes, each with its type's id. */
const site_list *kernel_typed_functions(void);

/* Raw tracepoints: each with the id of its btf_trace_ type, or with 0 if it is in a module. */
const site_list *kernel_raw_tracepoints(void);

/* Classic tracepoints, as system/name. NULL without access to tracefs. */
const site_list *kernel_tracepoints(struct error *err);

/* Adds those that match, if the pattern spells out their system. It does not list the others. */
void kernel_tracepoints_select(site_list *sites, const char *pattern);

void kernel_names_forget(void);
