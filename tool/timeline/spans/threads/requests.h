/*
 * Requests that pass from thread to thread. Each is a subject of its own, which has the state and
 * the samples of whichever thread works on it, and is blocked while none does.
 */
#pragma once

#include "timeline/spans/state.h"

/* Creates it, as of `time`, if need be. */
struct subject *requests_subject(struct join *join, u64 id, u64 time);

/* From now on the record's thread works on this request, or on none if `id` is 0. */
void requests_hand_over(struct join *join, const struct moment *moment, u64 id);
