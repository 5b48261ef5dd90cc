#include "views/shown.h"

bool output_has_only_aggregates(const struct output *output)
{
	vec_for_each(event, &output->catalog->events)
		if (event_is_shown(*event))
			return false;
	return output->catalog->has_aggregates;
}

bool output_shows_sideband(const struct output *output, const struct moment *moment)
{
	static const u8 groups[] = {
		[PERF_RECORD_MMAP] = SHOW_MAPPINGS,   [PERF_RECORD_MMAP2] = SHOW_MAPPINGS,
		[PERF_RECORD_COMM] = SHOW_TASKS,      [PERF_RECORD_FORK] = SHOW_TASKS,
		[PERF_RECORD_EXIT] = SHOW_TASKS,      [PERF_RECORD_LOST] = SHOW_LOST,
		[PERF_RECORD_SWITCH] = SHOW_SWITCHES, [PERF_RECORD_SWITCH_CPU_WIDE] = SHOW_SWITCHES,
		[PERF_RECORD_KSYMBOL] = SHOW_BPF,     [PERF_RECORD_BPF_EVENT] = SHOW_BPF,
	};
	const u32 type = moment->record->header->type;

	if (type < ARRAY_SIZE(groups) && (groups[type] & output->options->shown))
		return true;
	return moment->of_script && !output->options->hide_bpf_events &&
	       !output_has_only_aggregates(output);
}
