/* What the scripts' programs cost, by the kernel's own statistics. */
#pragma once

#include "script/script.h"

/* The kernel times every BPF program while the returned descriptor is open. */
int cost_start(struct error *err);

/* One notice for each program. */
void cost_report(const script_list *scripts);
