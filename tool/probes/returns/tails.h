/*
 * A call that ends in a tail call returns from the callee, where a breakpoint also traps all who
 * call that from elsewhere. If it is a hot helper, they may get a hundred times slower.
 */
#pragma once

#include "probes/returns/plan.h"

/*
 * Once the functions of a plan have their marks. One whose returns others use too is left out of a
 * wildcard, with a notice, or gets the kernel's return probe under --unsafe. Fails if none is left.
 */
int tails_spare_others(struct probe *probe, struct linkage *linkage, bool is_wildcard,
		       struct error *err);
