/* Access to tracefs, whether or not it is mounted. The system's mounts are left as they are. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

/* A directory descriptor of its root, which stays open: do not close it. */
int tracefs_root(struct error *err);

/* Appends a file, such as "events/header_page", to `out`. err->code is the errno. */
int tracefs_read(const char *path, struct out *out, struct error *err);

/* Calls `visit` for each tracepoint, in order of name. */
int tracefs_each_event(void (*visit)(const char *system, const char *name, void *context),
		       void *context, struct error *err);

/* The same for those of one system. */
void tracefs_each_event_in(const char *system,
			   void (*visit)(const char *system, const char *name, void *context),
			   void *context);

/* The id for perf_event_attr.config. An unknown name gets near matches, and err->code ENOENT. */
int tracefs_event_id(const char *system, const char *name, u64 *id, struct error *err);

/* A mount of tracefs or debugfs that no other process sees, and that ends with its descriptor. */
int mount_detached(const char *type);
