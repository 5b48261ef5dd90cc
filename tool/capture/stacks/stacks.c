#include "capture/stacks/stacks.h"

#include "base/alloc.h"
#include "base/text/units.h"
#include "capture/rings/losses.h"
#include "capture/rings/sampling.h"
#include "capture/stacks/copy.h"
#include "kernel/events/perf_event.h"

/* A ring is to hold this long a run of the largest copies, while its reader waits for a CPU. */
#define RING_MS 60
#define STACK_RING_LEAST (1 << 20)
#define STACK_RING_MOST (16 << 20)
#define STACK_RINGS_TOTAL (256 << 20)

/* Probes, tracepoints and switches come at any rate, and often in bursts. */
#define BURST_RING (8 << 20)
#define BURST_COPY_BY_KERNEL (16 << 10)

#define COPY_LEAST (8 << 10)
#define COPY_MOST_BY_KERNEL (62 << 10)
#define COPY_MOST ((BTL_COPY_PAGES_MAX - 1) * BTL_STACK_PAGE)

static bool counts_whole_stacks(const struct capture_options *options)
{
	return options->counted_graph == CALL_GRAPH_AUTO ||
	       options->counted_graph == CALL_GRAPH_DWARF;
}

/* Samples a second on one CPU; 0 if that depends on the target. */
static u64 rate_of(const struct source *source)
{
	const struct perf_event_attr *attr = &source->attr;

	if (source->role != ROLE_SAMPLES && source->role != ROLE_SAMPLER)
		return 0;
	if (attr->freq)
		return attr->sample_freq;
	return perf_attr_is_clock(attr) ? MAX(NS_PER_SECOND / attr->sample_period, 1) : 0;
}

static bool is_sampled(const struct source *source)
{
	return source->role == ROLE_SAMPLES && source->attr.type != PERF_TYPE_TRACEPOINT &&
	       !source->only_in_probes;
}

int stacks_open(struct stacks *stacks, int control_map, struct error *err)
{
	const bool is_auto = stacks->options->call_graph == CALL_GRAPH_AUTO;
	const struct target *target = stacks->set->target;
	struct copier_options wanted = { .cpu_slots = target->cpu_slots,
					 .control_map =
						 target_is_tasks(target) ? control_map : -1 };
	bool for_scripts = false;

	if (!is_auto && !counts_whole_stacks(stacks->options))
		return 0;
	vec_for_each(source, &stacks->set->sources) {
		if (!is_auto || !is_sampled(*source))
			continue;
		wanted.for_switches |= (*source)->attr.context_switch;
		/* Only these have a twin for the samples that a program loses: see probe_time.h. */
		wanted.for_samples |=
			!(*source)->attr.context_switch && source_is_filtered(stacks->set, *source);
	}
	vec_for_each(script, stacks->scripts)
		for_scripts |= (*script)->can_copy_stacks;
	if (!(wanted.for_samples || wanted.for_switches || for_scripts) || !copier_is_possible())
		return 0;
	return copier_open(&stacks->copier, &wanted, err);
}

static bool is_copied_by_script(const struct stacks *stacks, const struct source *source)
{
	vec_for_each(script, stacks->scripts)
		vec_for_each(output, &(*script)->outputs)
			if (output == source->output)
				return stacks->copier.object && (*script)->can_copy_stacks;
	return false;
}

static void choose_copier(const struct stacks *stacks, struct source *source)
{
	if (is_sampled(source))
		source->program = source->attr.context_switch ? stacks->copier.at_switch :
								stacks->copier.at_sample;
	source->stacks = source->program || is_copied_by_script(stacks, source) ?
				 STACKS_BY_PROGRAM :
				 STACKS_BY_KERNEL;
}

static struct source *add_output(struct stacks *stacks, enum btl_copy_row row, const char *name)
{
	struct perf_event_attr attr = perf_attr_bpf_output();
	struct source *source = event_set_add(stacks->set, ROLE_STACKS, name, &attr);

	source->attr.read_format = losses_read_format();
	source->map = stacks->copier.outputs;
	source->map_row = row;
	source->stacks = row == BTL_ROW_PIECES ? STACKS_IN_PIECES : STACKS_BY_PROGRAM;
	if (row == BTL_ROW_COUNTED)
		source->attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	return source;
}

static size_t choose_ring_size(const struct stacks *stacks, u64 rate, bool has_bursts)
{
	const size_t cpus = stacks->set->target->online_cpus.count;
	const u64 wanted = MAX(rate * USUAL_COPY * RING_MS / 1000, has_bursts ? BURST_RING : 0);
	size_t size = STACK_RING_LEAST;

	while (size < MIN(wanted, STACK_RING_MOST) && 2 * size * cpus <= STACK_RINGS_TOTAL)
		size *= 2;
	return size;
}

static u32 copy_size(size_t ring_size, u64 rate, u32 most)
{
	return MIN(MAX(ring_size * 1000 / RING_MS / MAX(rate, 1), COPY_LEAST), most) & ~7;
}

static void size_copies(const struct stacks *stacks, size_t ring_size, u64 rate)
{
	struct btl_copy_advice *advice = stacks->copier.advice;
	/* Even the least ring must hold a few. */
	const u32 most = MAX(ring_size / 8, 512);

	vec_for_each(each, &stacks->set->sources) {
		struct perf_event_attr *attr = &(*each)->attr;

		if ((*each)->stacks != STACKS_BY_KERNEL)
			continue;
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = ALL_REGISTERS;
		attr->sample_stack_user =
			rate_of(*each) ?
				copy_size(ring_size, rate, MIN(most, COPY_MOST_BY_KERNEL)) :
				MIN(most, BURST_COPY_BY_KERNEL);
	}
	if (!advice)
		return;
	advice->limits[BTL_FOR_SWITCH] = advice->limits[BTL_FOR_EVENT] = MIN(2 * most, USUAL_COPY);
	advice->limits[BTL_FOR_SAMPLE] =
		stacks->options->user_stack_size ?:
			rate ? copy_size(ring_size, rate, MIN(2 * most, COPY_MOST)) :
			       advice->limits[BTL_FOR_EVENT];
}

void stacks_plan(struct stacks *stacks)
{
	const struct capture_options *options = stacks->options;
	struct event_set *set = stacks->set;
	const bool counts = stacks->copier.object && counts_whole_stacks(options);
	bool has_bursts = false;
	u64 rate = 0;

	if (options->call_graph != CALL_GRAPH_AUTO && !counts)
		return;
	vec_for_each(each, &set->sources) {
		struct source *source = *each;

		if (!counts && (source->role == ROLE_SAMPLES || source->role == ROLE_OUTPUT))
			choose_copier(stacks, source);
		else if (!counts || source->role != ROLE_SAMPLER)
			continue;
		rate += source->only_in_probes ? 0 : rate_of(source);
		has_bursts |= !rate_of(source);
	}
	if (stacks->copier.object)
		add_output(stacks, BTL_ROW_PIECES, "stack copies");
	if (counts)
		add_output(stacks, BTL_ROW_COUNTED, "samples");
	set->wanted_ring_size = choose_ring_size(stacks, rate, has_bursts);
	size_copies(stacks, options->ring_size ?: set->wanted_ring_size, rate);
}

struct record_sink *stacks_start(struct stacks *stacks, const struct plan *plan,
				 struct record_sink *next)
{
	const struct capture_options *options = stacks->options;
	const bool counts = stacks->copier.object && counts_whole_stacks(options);

	if (options->call_graph != CALL_GRAPH_AUTO && !counts)
		return next;
	/* The queue swings by as much as the rings hold, and new pages cost more than copying. */
	heap_keep((int)MIN(stacks->set->ring_size * stacks->set->target->online_cpus.count,
			   STACK_RINGS_TOTAL));
	stacks->stage = unwind_stage_create(
		plan, options->counted_graph == CALL_GRAPH_DWARF ? NULL : stacks->copier.advice,
		counts ? stacks->scripts->items[0]->aggregates.items : NULL, next);
	return unwind_stage_sink(stacks->stage);
}

void stacks_close(struct stacks *stacks)
{
	unwind_stage_free(stacks->stage);
	copier_close(&stacks->copier);
}
