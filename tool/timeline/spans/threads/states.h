/* The join's subjects, and how records change the state of those that are threads. */
#pragma once

#include "timeline/spans/state.h"

/* Creates it, as of `time`, if need be. */
struct subject *states_subject(struct join *join, u32 id, u64 time);

/* The thread of a record that proves it to be running, or NULL if it is not followed. */
struct subject *states_running_thread(struct join *join, const struct moment *moment);

/* Takes a context switch, or another record for which record_is_scheduling(). */
void states_take_scheduling(struct join *join, const struct moment *moment);

/* Takes any other side-band record, and acts on forks, exits and execs. */
void states_take_sideband(struct join *join, const struct record *record);
