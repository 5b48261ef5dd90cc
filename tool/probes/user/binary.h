/* Finding the program or library that a probe names, as the run's target would find it. */
#pragma once

#include "base/error.h"

struct out;
struct proc_mapping;
struct script_host;

/*
 * Opens a path, a library's name (libc, c, libssl.so.3) or a command's; "" is the target's own
 * program. Sets *path, for messages. err->code is ENOENT if there is no such file.
 */
int user_binary_open(const char *name, const struct script_host *host, char **path,
		     struct error *err);

/* Visits the libraries in the contents of glibc's ld.so.cache, which may be a container's. */
void loader_cache_each(struct out *file, void (*visit)(const char *path, void *context),
		       void *context);

/* The target's first process, if it already runs its own program; else 0. */
u32 running_pid(const struct script_host *host);

/* Opens the very file that a process has mapped, even after an upgrade has replaced it. */
int open_mapping(u32 pid, const struct proc_mapping *mapping);

/* Splits FILE:REST. Returns the rest, and sets *file for the caller to free. */
const char *user_target_split(const char *target, const struct script_host *host, char **file);
