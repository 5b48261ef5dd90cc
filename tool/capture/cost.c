#include "capture/cost.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/guard.h"
#include "base/text/units.h"
#include "probes/probes.h"

int cost_start(struct error *err)
{
	const int fd = bpf_enable_stats(BPF_STATS_RUN_TIME);

	if (fd >= 0)
		return fd;
	fail_errno(err, "--cost: cannot turn on the kernel's BPF statistics");
	return error_hint(err, "that needs root, or CAP_SYS_ADMIN");
}

static void report_program(const struct script *script, const struct bpf_program *program)
{
	const struct bpf_program *counted = probes_entry_point(script, program);
	AUTO(out_free) struct out total = {};
	struct bpf_prog_info info = {};
	u32 size = sizeof(info);

	if (bpf_program__fd(program) < 0 ||
	    bpf_obj_get_info_by_fd(bpf_program__fd(counted), &info, &size))
		return;
	out_duration(&total, info.run_time_ns);
	notice("cost of %s%s: %llu runs, %llu ns each, %s in all", bpf_program__name(program),
	       counted == program ? "" : " with its gate", info.run_cnt,
	       info.run_time_ns / MAX(info.run_cnt, 1), out_text(&total));
}

void cost_report(const script_list *scripts)
{
	struct bpf_program *program;

	vec_for_each(script, scripts)
		bpf_object__for_each_program(program, (*script)->object)
			report_program(*script, program);
}
