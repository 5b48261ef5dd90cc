/*
 * A lost record about a mapping would leave an address with the names of the file that was there
 * before. So the side-band thread's copies fill each gap in the main rings. If it lacks some too,
 * all mappings are void from the start of the gap, and are read again.
 */
#pragma once

#include "capture/state.h"

/* After a drain. Returns the time up to which records may be released, `complete` at most. */
u64 mend_gaps(struct capture *capture, u64 complete);
