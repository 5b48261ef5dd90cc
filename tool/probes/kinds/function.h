/* SEC("entry/...") and SEC("return/..."): a function, by whichever probe reaches it here. */
#pragma once

#include "probes/probe.h"

#define SYSCALL_TARGET "syscall:"

/* As syscalls/NAME. The caller frees it. */
char *syscall_tracepoint(const char *call, bool returns);

/* Tells ON_ENTRY() and ON_RETURN() what their context is. */
void function_set_form(const struct probe *probe);

/* Requires kprobes or fentry, as the probe's family needs. If absent, suggests what to use. */
int function_require_family(const struct probe *probe, struct error *err);
