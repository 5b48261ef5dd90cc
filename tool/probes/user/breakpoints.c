#include "probes/user/breakpoints.h"

#include "base/guard.h"
#include "kernel/events/uprobe_multi.h"
#include "kernel/features.h"
#include "probes/links.h"
#include "probes/planting/planting.h"
#include "probes/user/binary.h"

const char *breakpoints_open_binary(struct probe *probe, char **path, struct error *err)
{
	AUTO_FREE char *file = NULL;
	const char *rest = user_target_split(probe->target, probe->host, &file);

	if (kernel_require(FEATURE_UPROBES, err))
		return NULL;
	if (probe->options->confine_uprobes && probe->host->pids.count != 1) {
		fail_usage(err, "--confine-uprobes needs one process as the target");
		return NULL;
	}
	if (probe->script->sees_everyone && probe->host->planting &&
	    !is_internal(probe_name(probe)))
		notice("%s: program %s runs in the target only, as uprobes do; -a puts them "
		       "everywhere",
		       probe->script->name, probe_name(probe));
	probe->binary = user_binary_open(file, probe->host, path, err);
	return probe->binary < 0 ? NULL : rest;
}

void breakpoints_prepare(struct probe *probe, struct bpf_program *program)
{
	const bool has_target = probe->host->planting;
	const bool inherited = has_target && planting_can_inherit(probe->sites.count);
	const bool multi = !inherited && kernel_has(has_target ? FEATURE_UPROBE_MULTI_THREADS :
								 FEATURE_UPROBE_MULTI);

	probe->multi = inherited || multi;
	bpf_program__set_expected_attach_type(program, multi ? ATTACH_UPROBE_MULTI : 0);
}

static size_t plant_everywhere(struct probe *probe, const struct breakpoint_set *set)
{
	uprobe_link_list links = {};
	const size_t refused = breakpoint_set_link(set, EVERY_TASK, &links);

	vec_for_each(link, &links)
		probe_add_event(probe, link->event)->fd = link->link;
	vec_free(&links);
	return refused;
}

size_t breakpoints_plant(struct probe *probe, int binary, const struct bpf_program *program,
			 const breakpoint_list *breakpoints, bool uretprobe)
{
	const struct breakpoint_set set = {
		.binary = binary,
		.program = bpf_program__fd(program),
		.breakpoints = *breakpoints,
		.uretprobe = uretprobe,
		.multi = bpf_program__expected_attach_type(program) == ATTACH_UPROBE_MULTI,
	};

	if (probe->host->planting)
		return planting_add(probe->host->planting, &set);
	return plant_everywhere(probe, &set);
}
