/* The report of the slowest spans. */
#pragma once

#include "timeline/spans/slowest.h"

/* Both append whole lines. The text starts with an empty line. */
void slow_report_text(struct out *out, const struct slowest *slowest, bool coloured);
void slow_report_json(struct out *out, const struct slowest *slowest);
