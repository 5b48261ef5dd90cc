#include "probes/user/breakpoints.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/features.h"
#include "probes/links.h"
#include "probes/user/binary.h"

#define SEMAPHORE_SHIFT 32 /* within the uprobe PMU's config */

struct planting {
	struct probe *probe;
	int program;
	const char *path;
	int pid; /* -1 for every process */
	bool uretprobe;
};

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
	probe->binary = user_binary_open(file, probe->host, path, err);
	return probe->binary < 0 ? NULL : rest;
}

void breakpoints_prepare(struct probe *probe, struct bpf_program *program)
{
	probe->multi = kernel_has(probe->options->confine_uprobes ? FEATURE_UPROBE_MULTI_THREADS :
								    FEATURE_UPROBE_MULTI);
	bpf_program__set_expected_attach_type(program, probe->multi ? ATTACH_UPROBE_MULTI : 0);
}

static int link_multi(const struct planting *planting, const struct breakpoint *first, size_t count)
{
	AUTO_FREE u64 *columns = xcalloc(3 * count, sizeof(*columns));
	const struct uprobe_multi uprobes = {
		.path = planting->path,
		.offsets = columns,
		.semaphores = columns + count,
		.cookies = columns + 2 * count,
		.count = count,
		.pid = MAX(planting->pid, 0),
		.on_return = planting->uretprobe,
	};

	for (size_t i = 0; i < count; i++) {
		columns[i] = first[i].offset;
		columns[count + i] = first[i].semaphore;
		columns[2 * count + i] = first[i].cookie;
	}
	return probe_link_fd(planting->probe, uprobe_multi_link(planting->program, &uprobes));
}

/* The kernel refuses a whole link for one instruction that it cannot step: bisect to find it. */
static size_t link_at_once(const struct planting *planting, const struct breakpoint *first,
			   size_t count)
{
	if (!link_multi(planting, first, count))
		return 0;
	if (count == 1 || errno == EPERM || errno == EACCES || errno == EMFILE || errno == ESRCH)
		return count;
	return link_at_once(planting, first, count / 2) +
	       link_at_once(planting, first + count / 2, count - count / 2);
}

static int link_one(const struct planting *planting, const struct breakpoint *breakpoint)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = breakpoint->cookie);
	struct perf_event_attr attr = {
		.type = probe_pmu_type("uprobe"),
		.config = breakpoint->semaphore << SEMAPHORE_SHIFT | planting->uretprobe,
		.uprobe_path = (uintptr_t)planting->path,
		.probe_offset = breakpoint->offset,
	};
	const int event = probe_event_open(&attr, planting->pid);
	struct probe_link *link;

	if (event < 0)
		return -1;
	link = probe_add_event(planting->probe, event);
	link->fd = bpf_link_create(planting->program, event, BPF_PERF_EVENT, &options);
	return link->fd < 0 ? -1 : 0;
}

size_t breakpoints_plant(struct probe *probe, int binary, const struct bpf_program *program,
			 const breakpoint_list *breakpoints, bool uretprobe)
{
	/* The kernel takes a path, and this one leads to the very file that we read. */
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", binary);
	const struct planting planting = {
		.probe = probe,
		.program = bpf_program__fd(program),
		.path = path,
		.pid = probe->options->confine_uprobes ? (int)probe->host->pids.items[0] : -1,
		.uretprobe = uretprobe,
	};
	size_t refused = 0;

	if (probe->multi)
		return link_at_once(&planting, breakpoints->items, breakpoints->count);
	vec_for_each(breakpoint, breakpoints)
		refused += link_one(&planting, breakpoint) != 0;
	return refused;
}
