#include "capture/plan/needs.h"

#include "kernel/features.h"

static bool has_addresses_to_name(const struct catalog *catalog)
{
	vec_for_each(event, &catalog->events)
		if (!event_is_from_script(*event))
			return true;
	vec_for_each(schema, &catalog->schemas)
		if ((*schema)->has_symbols)
			return true;
	return catalog->has_stack_aggregates;
}

static bool counts_everyones_stacks(const struct script *script)
{
	vec_for_each(aggregate, &script->aggregates)
		if (script->counts_everyone && aggregate->stacks[0])
			return true;
	return false;
}

static bool sees_all_tasks(const struct target *target, const script_list *scripts)
{
	vec_for_each(script, scripts)
		if ((*script)->sees_everyone || counts_everyones_stacks(*script))
			return true;
	return !target_is_tasks(target);
}

bool needs_script_addresses(const struct capture_options *options)
{
	return options->wishes.recording || options->wishes.addresses ||
	       options->call_graph != CALL_GRAPH_NONE;
}

struct needs needs_of(const struct capture_options *options, const struct target *target,
		      const script_list *scripts, const struct catalog *catalog)
{
	const struct reader_wishes *wishes = &options->wishes;
	const bool recorded = wishes->recording, stacks = options->call_graph != CALL_GRAPH_NONE;
	const bool symbols =
		recorded || stacks || wishes->source_lines || has_addresses_to_name(catalog);
	const bool all_tasks = sees_all_tasks(target, scripts);
	const bool sees_programs = kernel_has(FEATURE_CPU_WIDE_EVENTS);

	return (struct needs){
		.script_addresses = needs_script_addresses(options),

		/* A run that has only aggregates never shows a task's name. */
		.task_names = catalog->events.count || symbols || wishes->bpf_events ||
			      wishes->tasks || wishes->mappings,
		.all_tasks = all_tasks,
		.command_lines = recorded || wishes->command_lines,

		.new_mappings = symbols || wishes->mappings || target_is_tasks(target),
		.old_mappings = symbols || target->kind == TARGET_PIDS,
		/* perf's libunwind reads .eh_frame through the process's read-only mappings. */
		.data_mappings = recorded && options->call_graph == CALL_GRAPH_DWARF,
		.new_build_ids = symbols,
		/* Opening every file of every process is slow, and a live run can do it later. */
		.old_build_ids = recorded || (symbols && !all_tasks),
		.kernel_symbols = recorded,

		.new_programs = sees_programs,
		.old_programs = sees_programs && (symbols || wishes->bpf_events),
		/* kallsyms is slow to read, and a live run names addresses from it anyway. */
		.old_trampolines = sees_programs && (recorded || wishes->bpf_events),
		.program_details = recorded || wishes->source_lines,
		.programs_shown = wishes->bpf_events,
	};
}
