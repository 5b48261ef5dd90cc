/* perf script's text for the records that are not samples, and for bytes of no known type. */
#pragma once

#include "base/containers/out.h"
#include "records/stream/record.h"

/* "PERF_RECORD_COMM: dd:12/12" and so on, without the end of the line. */
void text_sideband(struct out *out, const struct record *record);

/* The dump of a bpf-output sample, on lines of its own. */
void text_bpf_output(struct out *out, const u8 *data, size_t size);
