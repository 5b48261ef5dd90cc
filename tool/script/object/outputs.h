/* What a script sends to the perf rings: the type of each payload, and the maps that carry them. */
#pragma once

#include "script/state.h"

/* Fills script->outputs. A printf() whose arguments do not match its format is refused here. */
int outputs_find(struct script *script, const struct output_options *options, struct error *err);

/* Before loading: sizes the perf_event_arrays, and tells each output call its row. */
int outputs_prepare(struct script *script, const struct script_host *host, struct error *err);

void outputs_free(struct script *script);
