/* What keeps programs attached, and letting go of it quickly. */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/kinds/kprobe_definitions.h"
#include "probes/probe.h"

#define MAX_CLOSING_THREADS 128
#define CLOSING_STACK_SIZE (256 << 10)

struct closing {
	VEC(struct probe_link *) links;
	size_t next;
};

int probe_check_site_count(const struct probe *probe, struct error *err)
{
	const size_t limit = probe->multi ? MAX_SITES_AT_ONCE : MAX_SITES_SINGLY;

	if (probe->sites.count <= limit)
		return 0;
	fail(err, "%s matches %zu probes, and the limit is %zu%s", probe->target,
	     probe->sites.count, limit,
	     probe->multi ? "" : " where the kernel attaches them one by one");
	return error_hint(err, "narrow the pattern; `bpftrace-lite list` shows what it matches");
}

void probe_note_refusals(struct probe *probe, size_t refused)
{
	probe->refused = refused;
	if (refused)
		notice("%s: program %s: the kernel refused %zu of the %zu probes that match %s",
		       probe->script->name, probe_name(probe), refused, probe->sites.count,
		       probe->target);
}

/*
 * The event stays disabled: its program runs all the same, on every CPU. It only has to be opened
 * on one that is online, as ours is.
 */
int probe_event_open(struct perf_event_attr *attr, int pid)
{
	attr->size = sizeof(*attr);
	attr->disabled = 1;
	return (int)syscall(SYS_perf_event_open, attr, pid, pid < 0 ? sched_getcpu() : -1, -1,
			    PERF_FLAG_FD_CLOEXEC);
}

struct probe_link *probe_add_event(struct probe *probe, int event)
{
	vec_push(&probe->links, (struct probe_link){ .fd = -1, .copy = -1, .event = event });
	return vec_last(&probe->links);
}

int probe_link_event(const struct probe *probe, struct probe_link *link)
{
	link->fd =
		bpf_link_create(bpf_program__fd(probe->program), link->event, BPF_PERF_EVENT, NULL);
	return link->fd < 0 ? -1 : 0;
}

int probe_link_fd(struct probe *probe, int fd)
{
	if (fd < 0)
		return -1;
	probe_add_event(probe, -1)->fd = fd;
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
 * The last close of a probe's event waits for RCU, under a lock that all such events share. A map
 * holds on to its events and is freed by a kernel worker, so the wait becomes that worker's. By
 * then they have no program.
 */
static int hand_events_to_kernel(const struct closing *closing)
{
	const int map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "btl_closing", sizeof(u32),
				       sizeof(u32), closing->links.count, NULL);

	for (u32 i = 0; map >= 0 && i < closing->links.count; i++) {
		const struct probe_link *link = closing->links.items[i];

		if (link->event >= 0 && !link->definition)
			bpf_map_update_elem(map, &i, &link->event, BPF_ANY);
	}
	return map;
}

static void close_link(struct probe_link *link)
{
	bpf_link__destroy(link->managed);
	guard_close(&link->fd);
	guard_close(&link->copy);
	guard_close(&link->event);
	if (link->definition)
		kprobe_undefine(link->definition);
	free(link->definition);
}

static void *close_links(void *context)
{
	struct closing *closing = context;
	size_t i;

	while ((i = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) < closing->links.count)
		close_link(closing->links.items[i]);
	return NULL;
}

/* Threads that wait for RCU at the same time share one grace period. */
static void close_side_by_side(struct closing *closing)
{
	const size_t wanted = MIN(closing->links.count - 1, MAX_CLOSING_THREADS);
	pthread_t threads[MAX_CLOSING_THREADS];
	pthread_attr_t attr;
	size_t started = 0;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, CLOSING_STACK_SIZE);
	while (started < wanted && !pthread_create(&threads[started], &attr, close_links, closing))
		started++;
	pthread_attr_destroy(&attr);
	close_links(closing);
	while (started)
		pthread_join(threads[--started], NULL);
}

void probe_links_close(struct script *const *scripts, size_t count)
{
	struct closing closing = { 0 };
	int keeper;

	for (size_t i = 0; i < count; i++) {
		if (!scripts[i]->probes)
			continue;
		vec_for_each(probe, &scripts[i]->probes->all)
			vec_for_each(link, &probe->links)
				vec_push(&closing.links, link);
	}
	if (!closing.links.count)
		return;
	keeper = hand_events_to_kernel(&closing);
	close_side_by_side(&closing);
	guard_close(&keeper);
	vec_free(&closing.links);
}
