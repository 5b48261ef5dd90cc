/* The report of --slowest. */
#pragma once

#include "timeline/spans/slowest.h"

/* `width` is the terminal's, or 0. */
void slow_report_text(struct out *out, const struct slowest *slowest, bool coloured, u32 width);
void slow_report_json(struct out *out, const struct slowest *slowest);
