/*
 * A process that removes the run's definitions from tracefs, even if the tool is killed: one that
 * stayed would keep its file from being deleted, and its file system from being unmounted. Removal
 * waits for RCU, some 80 ms for each, so this also lets the tool exit at once.
 */
#pragma once

#include "base/error.h"
#include "probes/planting/definitions.h"

struct janitor {
	int pid; /* 0 for none */
	int channel;
};

/* It shares the definitions as they are now. */
int janitor_start(struct janitor *janitor, definition_list *definitions, struct error *err);

/*
 * Closes the events that `processes` of the target have of these definitions, and removes the
 * definitions. Whatever of this would take long is left to the janitor, if there is one.
 */
void janitor_finish(struct janitor *janitor, definition_list *definitions, const u32_list *events,
		    size_t processes);
