/* The links and perf events that keep programs attached, and closing them quickly. */
#pragma once

#include "probes/probe.h"

/* The probe owns the event from now on. Its program is not attached yet. */
struct probe_link *probe_add_event(struct probe *probe, int event);

/* Attaches the probe's program to the link's event. Sets errno. */
int probe_link_event(const struct probe *probe, struct probe_link *link, u64 cookie);

/* These keep the result of a call that makes a link. If that failed: -1, with its errno. */
int probe_link_fd(struct probe *probe, int fd);
int probe_link_managed(struct probe *probe, struct bpf_link *link);

/*
 * Attaches the probe's program, or a copy that it then owns, to a raw tracepoint; with NULL, to the
 * hook that it was loaded for. Sets errno.
 */
int probe_link_raw(struct probe *probe, const char *tracepoint, int program);

void probe_links_close(struct script *const *scripts, size_t count);
