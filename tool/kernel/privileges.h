/* Our capabilities, and advice for when the kernel denies an operation. */
#pragma once

#include <linux/capability.h>

#include "base/error.h"

/* Whether it is effective in the initial user namespace, the only one that counts for tracing. */
bool has_capability(int capability);

/* Whether the capabilities suffice to load tracing programs. */
bool may_trace(void);

/* "integrity" or "confidentiality"; NULL if the kernel is not locked down, or does not tell. */
const char *lockdown_mode(void);

/* Adds the likely cause of an EPERM or EACCES, and the way out, as a hint. Returns -1. */
int explain_denial(struct error *err);

/* The inode number of ours. */
u32 pid_namespace(void);
bool in_initial_pid_namespace(void);
