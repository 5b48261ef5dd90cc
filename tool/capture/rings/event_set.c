#include "capture/rings/event_set.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/closing.h"
#include "kernel/events/event_names.h"
#include "kernel/events/perf_event.h"
#include "script/state.h"

void event_set_init(struct event_set *set, const struct target *target)
{
	*set = (struct event_set){
		.target = target,
		.rings = xcalloc(target->cpu_slots, sizeof(*set->rings)),
		.poller = -1,
	};
}

struct source *event_set_add(struct event_set *set, enum source_role role, const char *name,
			     const struct perf_event_attr *attr)
{
	struct source *source = NEW(struct source);

	source->role = role;
	source->name = xstrdup(name);
	source->attr = *attr;
	source->instances = xcalloc(set->target->cpu_slots, sizeof(*source->instances));
	vec_push(&set->sources, source);
	return source;
}

void source_free(struct source *source)
{
	free(source->name);
	free(source->instances);
	free(source);
}

static bool waits_for_start(const struct source *source)
{
	return source->role >= ROLE_SAMPLES;
}

static bool waits_for_exec(const struct event_set *set, const struct source *source)
{
	return source_is_per_thread(set, source) && set->target->kind == TARGET_COMMAND;
}

/* Whether source->name is an event's name, as for -e. */
static bool is_named_by_user(const struct source *source)
{
	return source->role == ROLE_SAMPLES || source->role == ROLE_SAMPLER ||
	       source->role == ROLE_COUNTER;
}

static bool runs_on(const struct event_set *set, const struct source *source, u32 cpu)
{
	if (source->is_dormant)
		return false;
	return (source->role != ROLE_SAMPLES && source->role != ROLE_SAMPLER) ||
	       source->ignores_cpus || target_has_cpu(set->target, cpu);
}

u64 event_set_descriptors(const struct event_set *set)
{
	u64 per_cpu = 1;

	vec_for_each(source, &set->sources)
		if (!(*source)->is_dormant)
			per_cpu += source_is_per_thread(set, *source) ? set->target->tids.count : 1;
	return per_cpu * set->target->online_cpus.count + 1;
}

bool event_set_has_thread_events(const struct event_set *set)
{
	vec_for_each(source, &set->sources)
		if (!(*source)->is_dormant && source_is_per_thread(set, *source))
			return true;
	return false;
}

/*
 * A dummy event on our own thread owns the ring. That needs no privilege, and it stays alive when
 * the target exits or the CPU goes offline.
 */
static int open_ring(struct event_set *set, u32 cpu, struct error *err)
{
	struct perf_event_attr attr = perf_attr_dummy();
	struct epoll_event readable = { .events = EPOLLIN };
	AUTO_CLOSE int owner = -1;

	attr.disabled = 1;
	attr.watermark = 1;
	attr.wakeup_watermark = set->watermark;
	owner = perf_open(&attr, getpid(), cpu, 0);
	if (owner < 0)
		return perf_open_failed(&attr, "that owns a ring", err);
	if (epoll_ctl(set->poller, EPOLL_CTL_ADD, owner, &readable))
		return fail_errno(err, "cannot watch a ring");
	if (ring_map(&set->rings[cpu].ring, owner, set->ring_size, err))
		return -1;
	set->rings[cpu].owner = take_fd(&owner);
	return 0;
}

static int connect_instance(struct event_set *set, struct source *source, u32 cpu, int fd,
			    struct error *err)
{
	const u32 index = source->map_row * set->target->cpu_slots + cpu;
	u64 id;

	if (source->role != ROLE_COUNTER) {
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, set->rings[cpu].owner) ||
		    ioctl(fd, PERF_EVENT_IOC_ID, &id))
			return fail_errno(err, "cannot send %s to the ring of CPU %u", source->name,
					  cpu);
		table_put(&set->sources_by_id, id, source);
	}
	if (source->role == ROLE_OUTPUT && source->output->stamp)
		set->sources_by_stamp[source->output->stamp] = source;
	if (source->program && ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(source->program)))
		return fail_errno(err, "cannot attach %s to %s", bpf_program__name(source->program),
				  source->name);
	/* An event takes one program. A source's own tests the target itself. */
	if (source->role == ROLE_SAMPLES && !source->program && !source->only_in_probes &&
	    source_is_filtered(set, source) &&
	    ioctl(fd, PERF_EVENT_IOC_SET_BPF, set->target->sample_filter))
		return fail_errno(err, "cannot limit %s to the target", source->name);
	if (set->started || !(waits_for_start(source) || waits_for_exec(set, source)))
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	if (source->map && bpf_map_update_elem(bpf_map__fd(source->map), &index, &fd, BPF_ANY))
		return fail_errno(err, "cannot put the event of CPU %u into the map %s", cpu,
				  bpf_map__name(source->map));
	return 0;
}

static int explain_cgroup(const struct target *target, struct error *err)
{
	fail(err, "cannot sample %s: the perf_event controller does not reach it",
	     target->cgroup_path);
	return error_hint(
		err, "it does once any controller is enabled in the root's cgroup.subtree_control, "
		     "unless it is mounted as version 1; scripts need no controller");
}

static int open_instance(struct event_set *set, struct source *source, struct perf_event_attr attr,
			 u32 cpu, int tid, struct error *err)
{
	const bool in_cgroup = source->follows_target && set->target->kind == TARGET_CGROUP;
	int fd;

	attr.disabled = 1;
	attr.inherit = tid >= 0;
	attr.inherit_thread = attr.inherit && set->target->no_inherit;
	attr.enable_on_exec = waits_for_exec(set, source) && !set->started;
	/* An idle CPU has no tick to reset its count of samples, and would be throttled. */
	attr.exclude_idle |= source_is_filtered(set, source) && perf_attr_is_clock(&attr);
	fd = in_cgroup ? perf_open(&attr, set->target->cgroup_fd, cpu, PERF_FLAG_PID_CGROUP) :
			 perf_open(&attr, tid, cpu, 0);
	/* The thread has exited, or the CPU has gone offline, since we listed it. */
	if (fd < 0 && (errno == ESRCH || (errno == ENODEV && tid < 0)))
		return 0;
	if (fd < 0 && errno == ENOENT && in_cgroup && perf_can_open(&source->attr))
		return explain_cgroup(set->target, err);
	if (fd < 0)
		return perf_open_failed(&attr, source->name, err);
	vec_push(&source->instances[cpu], (struct instance){ .fd = fd, .tid = tid });
	return connect_instance(set, source, cpu, fd, err);
}

static void close_instances(instance_list *instances)
{
	vec_for_each(instance, instances)
		close(instance->fd);
	vec_free(instances);
}

static int open_source(struct event_set *set, struct source *source, u32 cpu, struct error *err)
{
	struct perf_event_attr attr = source->attr;

	if (is_named_by_user(source) && !event_adapt_to_cpu(source->name, cpu, &attr))
		return 0;
	if (!source_is_per_thread(set, source)) {
		/* The kernel does not revive the events of a CPU that has been offline. */
		close_instances(&source->instances[cpu]);
		return open_instance(set, source, attr, cpu, -1, err);
	}
	if (source->instances[cpu].count)
		return 0;
	vec_for_each(tid, &set->target->tids)
		if (open_instance(set, source, attr, cpu, *tid, err))
			return -1;
	return 0;
}

int event_set_wake(struct event_set *set, struct source *source, struct error *err)
{
	source->is_dormant = false;
	for (u32 cpu = 0; cpu < set->target->cpu_slots; cpu++)
		if (set->rings[cpu].ring.page && runs_on(set, source, cpu) &&
		    open_source(set, source, cpu, err))
			return -1;
	return 0;
}

int event_set_open_thread(struct event_set *set, struct source *source, u32 tid, struct error *err)
{
	for (u32 cpu = 0; cpu < set->target->cpu_slots; cpu++) {
		struct perf_event_attr attr = source->attr;

		if (set->rings[cpu].ring.page && runs_on(set, source, cpu) &&
		    event_adapt_to_cpu(source->name, cpu, &attr) &&
		    open_instance(set, source, attr, cpu, (int)tid, err))
			return -1;
	}
	return 0;
}

int event_set_open_cpu(struct event_set *set, u32 cpu, struct error *err)
{
	if (!set->rings[cpu].ring.page && open_ring(set, cpu, err))
		return -1;
	vec_for_each(source, &set->sources)
		if (runs_on(set, *source, cpu) && open_source(set, *source, cpu, err))
			return -1;
	return 0;
}

/* On a hybrid machine, an event may exist on one kind of core only. */
static int check_cpu_coverage(const struct event_set *set, const struct source *source,
			      struct error *err)
{
	u32 wanted = 0, covered = 0;

	vec_for_each(cpu, &set->target->online_cpus) {
		struct perf_event_attr attr = source->attr;

		if (!runs_on(set, source, *cpu))
			continue;
		wanted++;
		covered += event_adapt_to_cpu(source->name, *cpu, &attr);
	}
	if (covered && covered < wanted)
		notice("%s exists on only %u of %u CPUs, and what runs on the others is not seen",
		       source->name, covered, wanted);
	if (covered || !wanted)
		return 0;
	fail(err, "none of the traced CPUs has the event %s", source->name);
	return error_hint(err, "/sys/bus/event_source/devices/*/cpus lists the CPUs of each PMU");
}

int event_set_open(struct event_set *set, struct error *err)
{
	vec_for_each(source, &set->sources)
		if (!set->checked && is_named_by_user(*source) && !(*source)->only_in_probes &&
		    check_cpu_coverage(set, *source, err))
			return -1;
	set->checked = true;
	set->poller = epoll_create1(EPOLL_CLOEXEC);
	if (set->poller < 0)
		return fail_errno(err, "cannot watch the rings");
	vec_for_each(cpu, &set->target->online_cpus) {
		if (event_set_open_cpu(set, *cpu, err)) {
			event_set_close(set);
			return -1;
		}
	}
	return 0;
}

static void command_source(const struct event_set *set, const struct source *source,
			   unsigned long request)
{
	for (u32 cpu = 0; cpu < set->target->cpu_slots; cpu++)
		vec_for_each(instance, &source->instances[cpu])
			ioctl(instance->fd, request, 0);
}

void event_set_start(struct event_set *set)
{
	set->started = true;
	vec_for_each(source, &set->sources)
		if (waits_for_start(*source) && !waits_for_exec(set, *source))
			command_source(set, *source, PERF_EVENT_IOC_ENABLE);
}

void event_set_stop(struct event_set *set, bool all)
{
	vec_for_each(source, &set->sources)
		if (all || waits_for_start(*source))
			command_source(set, *source, PERF_EVENT_IOC_DISABLE);
}

void event_set_pause(const struct event_set *set, const struct source *source, bool paused)
{
	command_source(set, source, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE);
}

static void close_source(size_t index, void *context)
{
	const struct event_set *set = context;

	for (u32 cpu = 0; cpu < set->target->cpu_slots; cpu++)
		close_instances(&set->sources.items[index]->instances[cpu]);
}

void event_set_close(struct event_set *set)
{
	close_in_parallel(set->sources.count, close_source, set);
	for (u32 cpu = 0; cpu < set->target->cpu_slots; cpu++) {
		if (set->rings[cpu].ring.page)
			close(set->rings[cpu].owner);
		ring_unmap(&set->rings[cpu].ring);
	}
	table_free(&set->sources_by_id, NULL);
	guard_close(&set->poller);
}

void event_set_free(struct event_set *set)
{
	if (!set->target)
		return;
	event_set_close(set);
	vec_for_each(source, &set->sources)
		source_free(*source);
	vec_free(&set->sources);
	free(set->rings);
	*set = (struct event_set){};
}
