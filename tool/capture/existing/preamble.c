#include "capture/existing/preamble.h"

#include <unistd.h>

#include "base/guard.h"
#include "base/text/units.h"
#include "capture/existing/existing.h"
#include "capture/target/family.h"

/* The events are enabled before we list the programs, so skip those that they have announced. */
static void add_programs(struct capture *capture, const struct existing *existing)
{
	u32_list all = {}, announced = {}, unannounced = {};

	if (existing_program_ids(&all) && existing->needs->programs_shown)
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

static void add_tasks(struct capture *capture, struct existing *existing)
{
	const struct needs *needs = existing->needs;
	u32_list pids = {};

	if (needs->task_names && needs->all_tasks) {
		existing_processes(existing);
		return;
	}
	if (needs->task_names && capture->target.kind == TARGET_PIDS)
		family_list(&capture->target, &pids);
	vec_for_each(pid, &pids)
		existing_process(existing, *pid);
	vec_free(&pids);
	/* Our own name alone, for the scripts' KSYMBOL records and their BEGIN programs. */
	existing_process(
		&(struct existing){ existing->event, existing->order, .needs = &(struct needs){} },
		getpid());
}

void preamble_add(struct capture *capture)
{
	const struct needs *needs = &capture->plan.needs;
	struct existing existing = {
		.event = capture->plan.sideband,
		.order = capture->order,
		.kernel = capture->kernel,
		.needs = needs,
	};

	if (needs->kernel_symbols)
		existing_kernel(&existing);
	add_tasks(capture, &existing);
	file_details_free(&existing.files);
	if (needs->old_programs)
		add_programs(capture, &existing);
	if (needs->old_trampolines)
		existing_trampolines(&existing);
	own_programs_add(&capture->own, capture->scripts, needs->program_details, existing.event,
			 capture->order);
}
