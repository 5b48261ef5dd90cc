/* --listen: serves a run's metrics and profiles over HTTP. */
#pragma once

#include "views/http/address.h"
#include "views/output.h"

struct publisher_options {
	struct listen_address address;
	bool prints_too; /* the aggregates and samples also go on to the next view */
};

/* Takes `next` over, unless it fails. `run` is the last view, which has the run's options. */
struct view *publisher_create(struct view *next, const struct output *run,
			      const struct publisher_options *options, struct error *err);
