/* Which of the code that probed functions jump into can also be reached without passing them. */
#pragma once

#include "probes/returns/plan.h"

/*
 * Sets `is_shared` in each function that has such a return instruction, given that those will not
 * be followed. A callee that others reach only through a pointer, and is not exported, is missed.
 */
void sharing_find(struct call_plan *plan, struct module *probed);
