#include "probes/links.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/closing.h"
#include "probes/kinds/kprobe_definitions.h"

typedef VEC(struct probe_link *) link_list;

struct probe_link *probe_add_event(struct probe *probe, int event)
{
	vec_push(&probe->links, (struct probe_link){ .fd = -1, .copy = -1, .event = event });
	return vec_last(&probe->links);
}

int probe_link_event(const struct probe *probe, struct probe_link *link, u64 cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

	link->fd = bpf_link_create(bpf_program__fd(probe->program), link->event, BPF_PERF_EVENT,
				   &options);
	return link->fd < 0 ? -1 : 0;
}

int probe_link_fd(struct probe *probe, int fd)
{
	if (fd < 0)
		return -1;
	probe_add_event(probe, -1)->fd = fd;
	return 0;
}

int probe_link_raw(struct probe *probe, const char *tracepoint, int program)
{
	const bool is_copy = program != bpf_program__fd(probe->program);

	if (program < 0)
		return -1;
	if (probe_link_fd(probe, bpf_raw_tracepoint_open(tracepoint, program))) {
		if (is_copy)
			guard_close(&program);
		return -1;
	}
	if (is_copy)
		vec_last(&probe->links)->copy = program;
	return 0;
}

int probe_link_managed(struct probe *probe, struct bpf_link *link)
{
	if (!link)
		return -1;
	probe_add_event(probe, -1)->managed = link;
	return 0;
}

/*
 * The last close of a probe's perf event waits for RCU under a global lock, so threads do not help.
 * Put the events in a map, to be closed last: a kernel worker frees the map and does the waiting.
 * Their programs are detached by then.
 */
static int hand_events_to_kernel(const link_list *links)
{
	const int map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "btl_closing", sizeof(u32),
				       sizeof(u32), links->count, NULL);

	for (u32 i = 0; map >= 0 && i < links->count; i++) {
		const struct probe_link *link = links->items[i];

		if (link->event >= 0 && !link->definition)
			bpf_map_update_elem(map, &i, &link->event, BPF_ANY);
	}
	return map;
}

static void close_link(size_t index, void *links)
{
	struct probe_link *link = ((link_list *)links)->items[index];

	bpf_link__destroy(link->managed);
	guard_close(&link->fd);
	guard_close(&link->copy);
	guard_close(&link->event);
	if (link->definition)
		kprobe_undefine(link->definition);
	free(link->definition);
}

void probe_links_close(struct script *const *scripts, size_t count)
{
	link_list links = { 0 };
	int keeper;

	for (size_t i = 0; i < count; i++) {
		if (!scripts[i]->probes)
			continue;
		vec_for_each(probe, &scripts[i]->probes->all)
			vec_for_each(link, &probe->links)
				vec_push(&links, link);
	}
	if (!links.count)
		return;
	keeper = hand_events_to_kernel(&links);
	close_in_parallel(links.count, close_link, &links);
	guard_close(&keeper);
	vec_free(&links);
}
