/* Where the join sends what it adds to the stream. */
#pragma once

#include "records/stream/loss.h"
#include "timeline/moment.h"

struct join_user {
	void (*slice)(struct join_user *user, const struct moment *moment,
		      const struct state_slice *slice);
	void (*loss)(struct join_user *user, const struct moment *moment, const struct loss *loss);

	/* A sample that had been turned down, before its span was known. */
	void (*sample)(struct join_user *user, struct moment *moment);

	/* Whether the report may list the span of this record. */
	bool (*admits)(struct join_user *user, const struct moment *moment);
};
