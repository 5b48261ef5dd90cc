/* The report of the slowest spans. */
#pragma once

#include "timeline/spans/slowest.h"

/* Each appends whole lines, the text after an empty one. */
void slow_report_text(struct out *out, const struct slowest *slowest, bool coloured);
void slow_report_json(struct out *out, const struct slowest *slowest);
