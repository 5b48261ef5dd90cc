/* Laying out the array of cells that aggregates without a key share: see struct btl_direct. */
#pragma once

#include "script/state.h"

/* Before loading. Places the cells of each aggregate that takes some, and tells the programs. */
void direct_cells_place(struct script *script, u32 cpu_slots);
