/*
 * An option either acts or is refused. Its premises are what a command must have for it to act.
 * They are declared with the option, and checked once the command knows what it has.
 *
 * An option that only takes something away, permits something or says where to look has none: it
 * is obeyed even where it changes nothing.
 */
#pragma once

#include "base/error.h"

/* Of several that are not met, the first is reported. */
enum premise {
	WITH_VIEW,
	WITH_RECORDING,
	WITH_FLIGHT_RECORDER,
	WITH_SCRIPT,
	WITH_SOURCE,
	WITH_KERNEL_TYPES,
	WITH_KERNEL_FUNCTIONS,
	WITH_UPROBES,
	WITH_TOOL_IN_TARGET,
	WITH_AGGREGATES,
	WITH_TWO_PROBES,
	WITH_SLOW_CALLS,
	WITH_STACK_TAKERS,
	WITH_STACKS,
	WITH_TASK_EVENTS,
	WITH_TIMES,
	WITH_CPUS,
	WITH_SWITCHES,
	WITH_METRICS,
	FORMAT_WITH_KEYS,
	FORMAT_WITH_SUMS,
	FORMAT_WITH_TIMES,
	FORMAT_WITH_LOADS,
	FORMAT_WITH_RECORDS,
	PREMISES
};

/* A set of premises, with just this one in it, and the same if `condition` holds. */
#define PREMISE(premise) (1U << (premise))
#define PREMISE_IF(condition, premise) ((condition) ? PREMISE(premise) : 0)

/* For each premise, the first option on the command line that has it, or an empty string. */
struct premises {
	char option[PREMISES][32];
};

void premises_note(struct premises *premises, u32 set, const char *name, int letter);

/* Fails, as wrong usage, if an option has one of the premises in `unmet`. */
int premises_check(const struct premises *premises, u32 unmet, struct error *err);
