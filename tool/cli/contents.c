#include "cli/contents.h"

#include <unistd.h>

#include "cli/options/premises.h"
#include "kernel/btf.h"

static void add_event(struct stream_contents *contents, const struct event *event)
{
	const u64 sample_type = event->attr.sample_type;

	contents->events |= event->kind != EVENT_SIDEBAND;
	contents->cpus |= !!(sample_type & PERF_SAMPLE_CPU);
	contents->switches |= event->attr.context_switch;
	if (event->kind != EVENT_SIDEBAND && sample_type & PERF_SAMPLE_CALLCHAIN)
		contents->stacks = true;
}

struct stream_contents contents_of(const struct catalog *catalog, bool scripts_send)
{
	struct stream_contents contents = {
		.aggregates = catalog->has_aggregates,
		.intervals = catalog->has_aggregates,
		.stacks = catalog->has_stack_aggregates,
	};

	if (catalog->piped)
		contents.events = contents.stacks = contents.cpus = contents.switches = true;
	vec_for_each(event, &catalog->events)
		if (scripts_send || !event_is_from_script(*event))
			add_event(&contents, *event);
	return contents;
}

u32 unmet_by_scripts(const script_list *scripts, bool loaded)
{
	const bool lacks_types = loaded && access(KERNEL_BTF_PATH, R_OK);
	bool compiled = false;

	vec_for_each(script, scripts)
		compiled |= (*script)->from_source;
	return PREMISE_IF(!scripts->count, WITH_SCRIPT) | PREMISE_IF(!compiled, WITH_SOURCE) |
	       PREMISE_IF(!compiled && !lacks_types, WITH_KERNEL_TYPES);
}
