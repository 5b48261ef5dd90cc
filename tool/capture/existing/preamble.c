/* Which of the things that were there before a run its reader needs to hear of. */
#include <unistd.h>

#include "base/guard.h"
#include "base/text/units.h"
#include "capture/existing/existing.h"
#include "capture/state.h"

/* The walk follows the enabling of the events, so a program that loads in between is seen twice. */
static void add_programs(struct capture *capture, const struct existing *existing)
{
	u32_list all = {}, announced = {}, unannounced = {};

	if (existing_program_ids(&all) && capture->options->bpf_events)
		notice("without CAP_SYS_ADMIN, BPF programs that are already loaded are not shown");
	capture->drain.loaded_programs = &announced;
	drain_rings(&capture->drain);
	capture->drain.loaded_programs = NULL;
	sort_unique(&announced);
	vec_for_each(id, &all)
		if (!sorted_has(&announced, *id) && !sorted_has(&capture->own.ids, *id))
			vec_push(&unannounced, *id);
	existing_programs(existing, &unannounced);
	vec_free(&all);
	vec_free(&announced);
	vec_free(&unannounced);
}

static void add_tasks(const struct capture *capture, struct existing *existing)
{
	if (capture->plan.follows_tasks && capture->plan.sees_everyone) {
		existing_processes(existing);
		return;
	}
	if (capture->plan.follows_tasks && capture->target.kind == TARGET_PIDS)
		vec_for_each(pid, &capture->target.pids)
			existing_process(existing, *pid);
	/* Of ourselves just the name, for the scripts' KSYMBOL records and their begin programs. */
	existing->mappings = existing->command_lines = false;
	existing_process(existing, getpid());
}

void capture_add_existing(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	const struct plan *plan = &capture->plan;
	struct existing existing = {
		.event = plan->sideband,
		.order = capture->order,
		.kernel = capture->kernel,
		.mappings = plan->needs_symbols || capture->target.kind == TARGET_PIDS,
		.data_mappings = plan->sideband->attr.mmap_data,
		.build_ids = options->recorded || (plan->needs_symbols && !plan->sees_everyone),
		.command_lines = options->recorded || options->command_lines,
		.program_details = options->recorded || options->source_lines,
	};

	if (options->recorded)
		existing_kernel(&existing);
	add_tasks(capture, &existing);
	file_details_free(&existing.files);
	if (plan->sees_programs && (plan->needs_symbols || options->bpf_events)) {
		add_programs(capture, &existing);
		/* kallsyms is slow to read, and a live run's symbols come from it anyway. */
		if (options->recorded || options->bpf_events)
			existing_trampolines(&existing);
	}
	own_programs_add(&capture->own, capture->scripts, existing.program_details, plan->sideband,
			 capture->order);
}
