/* SEC("entry/...") and SEC("return/..."): a function, by whichever probe reaches it here. */
#pragma once

#include "probes/probe.h"

#define SYSCALL_TARGET "syscall:"

/* As syscalls/NAME. The caller frees it. */
char *syscall_tracepoint(const char *call, bool returns);

/* The reverse, to the name of the kernel's function; NULL for any other tracepoint. */
const char *syscall_of_tracepoint(const char *tracepoint, bool returns);

/* Whether the program is an ON_ENTRY() or an ON_RETURN(). */
bool function_has_form(const struct probe *probe);

/* Tells ON_ENTRY() and ON_RETURN() what their context is. */
void function_set_form(const struct probe *probe);

/* Requires kprobes or fentry, as the probe's family needs. If absent, suggests what to use. */
int function_require_family(const struct probe *probe, struct error *err);
