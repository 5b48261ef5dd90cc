/* What a plain libbpf script sends with bpf_perf_event_output(), through maps of its own. */
#pragma once

#include "script/object/output_calls.h"

int plain_outputs_add_call(struct script *script, const struct constant *call,
			   const struct output_options *options, struct error *err);

/* For an object that was compiled without our headers, whose calls do not describe themselves. */
int plain_outputs_add_foreign(struct script *script, const struct output_options *options,
			      struct error *err);

/* After all calls are added. Warns of payloads whose type is unknown. */
void plain_outputs_finish(const struct script *script);
