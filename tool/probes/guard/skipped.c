#include "probes/guard/skipped.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <string.h>

#include "../../../progs/task_hook.h"
#include "records/stream/loss.h"
#include "timeline/order/order.h"

u64 skipped_hits(int program)
{
	struct bpf_prog_info info = {};
	u32 size = sizeof(info);

	if (program < 0 || bpf_obj_get_info_by_fd(program, &info, &size))
		return 0;
	return info.recursion_misses;
}

static u64 hits_made_up(const struct bpf_object *object)
{
	const int map = bpf_object__find_map_fd_by_name(object, TASK_HOOK_SECTION);
	u64 count = 0;

	if (map >= 0)
		bpf_map_lookup_elem(map, &(u32){ 0 }, &count);
	return count;
}

static bool is_task_hook(const struct bpf_program *program)
{
	return bpf_program__type(program) == BPF_PROG_TYPE_RAW_TRACEPOINT &&
	       !strstr(bpf_program__name(program), TASK_HOOK_SPARE_SUFFIX);
}

void skipped_report_task_hooks(const struct bpf_object *object, const char *job, u64 time,
			       struct order *order)
{
	struct loss loss = loss_of(LOSS_RECURSION, LOST_HITS, 0, NULL);
	struct bpf_program *program;

	if (!object)
		return;
	bpf_object__for_each_program(program, object)
		if (is_task_hook(program))
			loss.count += skipped_hits(bpf_program__fd(program));
	loss.count -= MIN(loss.count, hits_made_up(object));
	snprintf(loss.subject, sizeof(loss.subject), "the programs that %s", job);
	order_add_loss(order, origin_at(time), &loss);
}
