#include "capture/rings/losses.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/features.h"

/* What read() gives, with the format below. */
struct reading {
	u64 value, enabled_ns, running_ns, lost;
};

u64 losses_read_format(void)
{
	return PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
	       (kernel_has(FEATURE_LOST_COUNTS) ? PERF_FORMAT_LOST : 0);
}

static struct reading read_instance(const struct instance *instance)
{
	struct reading reading = {};

	if (read(instance->fd, &reading, sizeof(reading)) < 0)
		return (struct reading){};
	return reading;
}

static void add(struct order *order, struct record_origin origin, struct loss loss,
		const char *remedy)
{
	snprintf(loss.remedy, sizeof(loss.remedy), "%s", remedy);
	order_add_loss(order, origin, &loss);
}

static enum loss_unit unit_of(const struct source *source)
{
	if (source && source->role == ROLE_STACKS)
		return source->stacks == STACKS_IN_PIECES ? LOST_STACKS : LOST_SAMPLES;
	if (!source || !source->event || source->event->kind == EVENT_SIDEBAND ||
	    source->event->kind == EVENT_SWITCH_OUT)
		return LOST_SIDEBAND;
	return source->event->kind == EVENT_SAMPLED ? LOST_SAMPLES : LOST_EVENTS;
}

struct loss loss_of_source(enum loss_cause cause, const struct source *source, u64 count,
			   const char *remedy)
{
	struct loss loss = loss_of(cause, unit_of(source), count,
				   source && source->role != ROLE_SIDEBAND ? source->name : NULL);

	snprintf(loss.remedy, sizeof(loss.remedy), "%s", remedy);
	return loss;
}

void losses_of_ring(struct event_set *set, struct record_origin origin, u64 reported,
		    struct order *order)
{
	static const char remedy[] = "enlarge it with -m";

	vec_for_each(each, &set->sources) {
		const struct source *source = *each;
		struct loss loss;
		u64 count = 0;

		if (source->role == ROLE_COUNTER || source->role == ROLE_SAMPLER)
			continue;
		if (!(source->attr.read_format & PERF_FORMAT_LOST)) {
			add(order, origin, loss_of(LOSS_RING_FULL, LOST_RECORDS, reported, NULL),
			    remedy);
			return;
		}
		vec_for_each(instance, &source->instances[origin.cpu]) {
			const u64 lost = MAX(read_instance(instance).lost, instance->lost);

			count += lost - instance->lost;
			instance->lost = lost;
		}
		loss = loss_of_source(LOSS_RING_FULL, source, count, remedy);
		order_add_loss(order, origin, &loss);
	}
}

void losses_of_throttling(struct event_set *set, u64 time, struct order *order)
{
	vec_for_each(source, &set->sources) {
		if ((*source)->throttles)
			add(order, origin_at(time),
			    loss_of(LOSS_THROTTLED, LOST_TIMES, (*source)->throttles,
				    (*source)->name),
			    "sample less often, or raise kernel.perf_event_max_sample_rate");
		(*source)->throttles = 0;
	}
}

static const char *output_remedy(u32 error)
{
	switch (error) {
	case EBUSY:
		return "probes fired inside each other too deeply";
	case ENOBUFS: /* no slot of btl_scratch was free */
		return "too many were being put together at once on one CPU";
	case ENOENT:
	case EOPNOTSUPP:
		return "a CPU had just come online";
	default:
		return "";
	}
}

void losses_of_output_calls(const struct control *control, u64 time, struct order *order)
{
	if (control->block)
		add(order, origin_at(time),
		    loss_of(LOSS_MAP_FULL, LOST_UPDATES,
			    control_failures(control, BTL_FULL_MAP_SLOT), "a plain map"),
		    "enlarge the script's hashes with --map-size NAME=ENTRIES");
	for (u32 error = 1; control->block && error < BTL_FAILURE_SLOTS; error++) {
		/* ENOSPC is a full ring, which losses_of_ring() reports for each event. */
		struct loss loss =
			loss_of(LOSS_OUTPUT_FAILED, LOST_EVENTS,
				error == ENOSPC ? 0 : control_failures(control, error), NULL);

		loss.error = error < BTL_FAILURE_SLOTS - 1 ? error : 0;
		add(order, origin_at(time), loss, output_remedy(error));
	}
}

/*
 * The time that an event was multiplexed out. A per-thread event on one CPU counts as enabled while
 * its thread runs on any CPU, so take each thread's enabled time once, and add up the running
 * times.
 */
static u64 time_off_counter(const struct event_set *set, const struct source *source)
{
	struct table longest_by_tid = {};
	u64 enabled = 0, running = 0;

	for (u32 cpu = 0; cpu < set->target->cpu_slots; cpu++) {
		vec_for_each(instance, &source->instances[cpu]) {
			const struct reading reading = read_instance(instance);
			const u64 key = source_is_per_thread(set, source) ? instance->tid : cpu;
			u64 *longest = table_get(&longest_by_tid, key);

			if (!longest)
				table_put(&longest_by_tid, key, longest = NEW(u64));
			enabled += MAX(*longest, reading.enabled_ns) - *longest;
			*longest = MAX(*longest, reading.enabled_ns);
			running += reading.running_ns;
		}
	}
	table_free(&longest_by_tid, free);
	/* Allow 1%: the descriptors are not enabled and disabled at one instant. */
	return running < enabled - enabled / 100 ? enabled - running : 0;
}

void losses_of_multiplexing(const struct event_set *set, u64 time, struct order *order)
{
	vec_for_each(each, &set->sources) {
		const struct source *source = *each;
		const bool countable =
			!source_is_per_thread(set, source) || !set->target->chosen_cpus->count;

		if (source->role == ROLE_COUNTER || source->attr.type == PERF_TYPE_SOFTWARE ||
		    source->attr.type == PERF_TYPE_TRACEPOINT)
			continue;
		add(order, origin_at(time),
		    loss_of(LOSS_MULTIPLEXED, LOST_NANOSECONDS,
			    countable ? time_off_counter(set, source) : LOSS_UNKNOWN, source->name),
		    "sample fewer hardware events at once");
	}
}
