/*
 * Instructions that run before a probe's program. They note whether it fired in the target or
 * outside, and for a program that does not test the target itself, they return when outside.
 */
#pragma once

#include "probes/probe.h"

/* After the programs are chosen, and before they are loaded. Sets script->counts_everyone. */
int prologues_add(struct script *script, const struct script_host *host, struct error *err);

/* After they are loaded: refuses a program that had to be kept to the target, and is not. */
int prologue_check(const struct probe *probe, struct error *err);

enum firing {
	FIRING_UNKNOWN,
	FIRED_NEVER,
	FIRED_ONLY_OUTSIDE,
	FIRED,
};

enum firing prologue_firing(const struct probe *probe);
