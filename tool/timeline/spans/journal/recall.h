/* Giving a span the part of it that has already left the window. */
#pragma once

#include "timeline/spans/state.h"

/*
 * Adds to the span's times and tally what the subject's journal has from the span's start on. If it
 * `covers`, also shows what no span has shown yet. Marks the span if its beginning is forgotten.
 */
void recall_span(struct join *join, struct subject *subject, struct span *span, bool covers);

/* The stack of the subject's last sample, if that came after `time`. Valid until the next call. */
struct stack recall_last_sample(struct join *join, const struct subject *subject, u64 time);
