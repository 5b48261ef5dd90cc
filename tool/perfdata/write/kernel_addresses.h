/* The kernel addresses in a record: a recording must hold the name of each. */
#pragma once

#include "records/stream/record.h"
#include "symbols/kernel/excerpt.h"

void note_kernel_addresses(struct kernel_excerpt *excerpt, const struct catalog *catalog,
			   const struct record *record);
