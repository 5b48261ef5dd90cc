#include "probes/planting/breakpoint_set.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/thread.h"
#include "kernel/closing.h"
#include "kernel/events/pmu.h"
#include "kernel/events/uprobe_multi.h"
#include "probes/probe.h"

#define SEMAPHORE_SHIFT 32 /* within the uprobe PMU's config */

struct linking {
	const struct breakpoint_set *set;
	const char *path;
	int task;
	uprobe_link_list *links;
	size_t refused;
	int error;
};

/* Whether errno would be the same for any other breakpoint. */
static bool is_hopeless(void)
{
	return errno == EPERM || errno == EACCES || errno == EMFILE || errno == ESRCH;
}

static int link_multi(const struct linking *linking, const struct breakpoint *first, size_t count)
{
	AUTO_FREE u64 *columns = xcalloc(3 * count, sizeof(*columns));
	const struct uprobe_multi uprobes = {
		.path = linking->path,
		.offsets = columns,
		.semaphores = columns + count,
		.cookies = columns + 2 * count,
		.count = count,
		.pid = MAX(linking->task, 0),
		.on_return = linking->set->uretprobe,
	};
	int link;

	for (size_t i = 0; i < count; i++) {
		columns[i] = first[i].offset;
		columns[count + i] = first[i].semaphore;
		columns[2 * count + i] = first[i].cookie;
	}
	link = uprobe_multi_link(linking->set->program, &uprobes);
	if (link < 0)
		return -1;
	vec_push(linking->links, (struct uprobe_link){ .link = link, .event = -1 });
	return 0;
}

/* The kernel refuses a whole link for one instruction that it cannot step: bisect to find it. */
static size_t link_at_once(const struct linking *linking, const struct breakpoint *first,
			   size_t count)
{
	if (!count || !link_multi(linking, first, count))
		return 0;
	if (count == 1 || is_hopeless())
		return count;
	return link_at_once(linking, first, count / 2) +
	       link_at_once(linking, first + count / 2, count - count / 2);
}

static int link_one(const struct linking *linking, const struct breakpoint *breakpoint)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = breakpoint->cookie);
	struct perf_event_attr attr = {
		.type = pmu_type("uprobe"),
		.config = breakpoint->semaphore << SEMAPHORE_SHIFT | linking->set->uretprobe,
		.uprobe_path = (uintptr_t)linking->path,
		.probe_offset = breakpoint->offset,
		.enable_on_exec = linking->task == NO_LIVE_TASK, /* spares what we have mapped */
	};
	const int event = probe_event_open(&attr, linking->task);
	int link = -1;

	if (event < 0)
		return -1;
	if (linking->set->program >= 0)
		link = bpf_link_create(linking->set->program, event, BPF_PERF_EVENT, &options);
	vec_push(linking->links, (struct uprobe_link){ .link = MAX(link, -1), .event = event });
	return linking->set->program >= 0 && link < 0 ? -1 : 0;
}

static void *link_singly(void *context)
{
	struct linking *linking = context;
	const breakpoint_list *breakpoints = &linking->set->breakpoints;

	vec_for_each(breakpoint, breakpoints) {
		if (!link_one(linking, breakpoint)) {
			linking->refused--;
			continue;
		}
		linking->error = errno;
		if (is_hopeless())
			break;
	}
	return NULL;
}

size_t breakpoint_set_link(const struct breakpoint_set *set, int task, uprobe_link_list *links)
{
	/* The kernel takes a path, and this one leads to the very file that we read. */
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", set->binary);
	struct linking linking = { set, path, task, links, .refused = set->breakpoints.count };
	int failure = 0;

	if (set->multi)
		return link_at_once(&linking, set->breakpoints.items, set->breakpoints.count);
	if (task == NO_LIVE_TASK)
		failure = thread_run(link_singly, &linking);
	else
		link_singly(&linking);
	errno = failure ?: linking.error;
	return linking.refused;
}

static void close_link(size_t index, void *links)
{
	struct uprobe_link *link = &((uprobe_link_list *)links)->items[index];

	guard_close(&link->link);
	guard_close(&link->event);
}

void uprobe_links_close(uprobe_link_list *links)
{
	close_in_parallel(links->count, close_link, links);
	vec_free(links);
}
