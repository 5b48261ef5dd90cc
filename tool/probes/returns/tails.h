/*
 * A call that ends in a tail call returns from the callee, where a breakpoint also traps all who
 * call that from elsewhere. If it is a hot helper, they may get a hundred times slower.
 */
#pragma once

#include "probes/returns/plan.h"

/*
 * Once the functions of a plan have their marks. One whose returns others use too is left out under
 * --skip-shared-tails, which fails if none is left, or gets the kernel's return probe under
 * --unsafe.
 */
int tails_spare_others(struct probe *probe, struct linkage *linkage, struct error *err);
