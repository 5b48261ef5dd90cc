/* A probe as people type it, such as postgres:postgresql:query__start, and the section it means. */
#pragma once

#include "probes/probe.h"

struct spelt_probe {
	const struct probe_kind *kind;
	char *target;
	char *file;	    /* of a probe in user space, as it was typed; else NULL */
	int usdt_arguments; /* the most that a site has; -1 if that is not known */
	bool was_syscall;   /* it was typed as syscall:NAME */
};

/*
 * Takes a section name, a FUNCTION of `latency`, SYSTEM:NAME or FILE:[PROVIDER:]NAME. A bare name
 * is looked for beside `neighbour`, which may be NULL. Whether the probe exists is left for
 * probes_prepare() to say. Of `host`, only the processes and the command are used.
 */
void probe_spell(const char *typed, const struct spelt_probe *neighbour,
		 const struct script_host *host, struct spelt_probe *probe);

/* The same, but it also takes perf_event/, an event as for -e, BEGIN, END and EVERY/PERIOD. */
void probe_spell_any(const char *typed, const struct script_host *host, struct spelt_probe *probe);

void spelt_probe_free(struct spelt_probe *probe);

/* Whether this is SYSTEM:NAME rather than FILE:FUNCTION. */
bool is_tracepoint_name(const char *typed, const struct script_host *host);

/* The ".." between two probes, or NULL if there is none but in a path or a function's name. */
const char *probe_pair_separator(const char *typed, const struct script_host *host);
