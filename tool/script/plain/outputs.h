/* What scripts send through maps of their own, with libbpf's helper rather than the header's calls.
 */
#pragma once

#include "script/object/output_calls.h"
#include "script/script.h"

/* For a site of bpf_perf_event_output(). */
int plain_outputs_add_site(struct script *script, const struct note *site,
			   const struct output_options *options, struct error *err);

/* For an object that was compiled without our headers, and so has no sites. */
int plain_outputs_add_foreign(struct script *script, const struct output_options *options,
			      struct error *err);

/* Refuses a script whose only way out is a ring buffer, and tells of other output that is not read.
 */
int plain_outputs_check(const struct script *script, const note_list *sites, struct error *err);
