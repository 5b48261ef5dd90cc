/* Keeps a slow parser from taking all the time of the target that it shares with quick ones. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* Ample for all the seeds, so that a replay skips none. */
#define TIME_SHARE_ADVANCE (5 * CLOCKS_PER_SEC)

struct time_share {
	clock_t spent, since;
};

/* False while the parser has had more than one of `parts` of the process's CPU time. */
static inline bool time_share_begin(struct time_share *share, int parts)
{
	share->since = clock();
	return share->spent <= TIME_SHARE_ADVANCE + share->since / parts;
}

static inline void time_share_end(struct time_share *share)
{
	share->spent += clock() - share->since;
}
