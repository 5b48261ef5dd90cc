/*
 * Our probes in the kprobe_events and uprobe_events of tracefs. They outlive a run that is killed,
 * so each run removes those whose owner has gone.
 *
 * Never remove one that may be in use. If it has several sites, most kernels do not refuse: they
 * silently drop a kprobe's sites, and free a uprobe's while those are still registered.
 */
#pragma once

#include "base/types.h"

#define DYNAMIC_GROUP "bpftrace_lite"

enum dynamic_kind {
	DYNAMIC_KPROBES,
	DYNAMIC_UPROBES,
};

/* Whether tracefs is there and may be written. Sets errno. */
bool dynamic_events_writable(enum dynamic_kind kind);

/*
 * The file to write definitions to, or -1 with errno set. Do not close it: while it is open in any
 * process, other runs leave our definitions alone. The first call removes those of dead runs.
 */
int dynamic_events_file(enum dynamic_kind kind);

/* A new name within DYNAMIC_GROUP, for the caller to free. */
char *dynamic_event_name(void);

/* All of its perf events must have been closed. Sets errno. */
int dynamic_event_remove(enum dynamic_kind kind, const char *name);
