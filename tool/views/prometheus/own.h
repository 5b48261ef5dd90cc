/* The metrics about the tool itself: what it has delivered, lost and left out. */
#pragma once

#include "timeline/ledger.h"
#include "views/prometheus/exposition.h"
#include "views/prometheus/totals.h"

void own_metrics_of_ledger(struct exposition *exposition, const struct ledger *ledger);
void own_metrics_of_aggregates(struct exposition *exposition, const struct catalog *catalog,
			       const struct totals *aggregates, size_t count);
