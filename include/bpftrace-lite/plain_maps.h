/*
 * Wraps bpf_map_update_elem(), so that an update which finds a script's own map full is counted.
 * Aggregates count for themselves, so bpftrace-lite.h includes this last, perhaps a second time.
 */
#include "control.h"

#ifndef BTL_PLAIN_MAPS_H
#define BTL_PLAIN_MAPS_H

static __always_inline long btl_note_update(long result)
{
	/* Before Linux 6.4 only the low half of the result is set. */
	if (__builtin_expect((int)result == -7 /* E2BIG */, 0))
		btl_count_failure(BTL_FULL_MAP_SLOT);
	return result;
}
#endif

#define bpf_map_update_elem(...) btl_note_update(bpf_map_update_elem(__VA_ARGS__))
