/*
 * For --off-cpu: a thread that is off its CPU as the run starts has left no record of that, and may
 * never leave one. So it gets the records that it would have, had it left just then.
 */
#pragma once

#include "capture/rings/drain.h"
#include "capture/threads/listing.h"

/* Call it once context switches are recorded, so that none falls in between. */
int sleepers_add(const struct thread_listing *listing, struct drain *drain, struct error *err);
