#include "capture/plan/plan.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/plan/describe.h"
#include "capture/rings/losses.h"
#include "capture/rings/sampling.h"
#include "capture/rings/scheduler.h"
#include "kernel/events/event_names.h"
#include "kernel/events/perf_event.h"
#include "probes/probes.h"

#define SAMPLER_FREQUENCY 99

static struct source *add_following(struct plan *plan, enum source_role role,
				    const struct sampled_event *event)
{
	struct source *source = event_set_add(plan->set, role, event->name, &event->attr);

	source->follows_target = true;
	return source;
}

static bool has_sampled_event(const sampled_list *events)
{
	vec_for_each(event, events)
		if (event->attr.type != PERF_TYPE_TRACEPOINT)
			return true;
	return false;
}

static int parse_events(const struct capture_options *options, sampled_list *events,
			struct error *err)
{
	const struct rate rate = { options->frequency, options->period };

	vec_for_each(names, &options->events)
		if (sampling_add(events, *names, rate, err))
			return -1;
	if (options->frequency ? !has_sampled_event(events) : options->period && !events->count)
		return sampling_add(events, NULL, rate, err);
	return 0;
}

static int plan_switches(struct plan *plan, struct error *err)
{
	AUTO(sampling_free) sampled_list events = {};
	struct source *source;

	if (sampling_add(&events, "context-switches:k", (struct rate){ .period = 1 }, err))
		return -1;
	source = add_following(plan, ROLE_SAMPLES, vec_last(&events));
	source->attr.exclude_user = source->attr.exclude_hv = 0;
	source->attr.context_switch = 1;
	/* Else a thread that had moved to another CPU would seem to be waiting for one. */
	source->ignores_cpus = !plan->options->wishes.bare_switches;
	sampling_add_stacks(&source->attr, plan->options, STACK_AT_SWITCH);
	return 0;
}

/* As `perf record` does with no event. */
static bool wants_default_event(const struct plan *plan)
{
	return !plan->scripts->count &&
	       (plan->options->wishes.recording || plan->options->call_graph != CALL_GRAPH_NONE);
}

int plan_events(struct plan *plan, struct error *err)
{
	const struct capture_options *options = plan->options;
	/* Take stacks as a context switch does, so that on- and off-CPU frames match. */
	const enum stack_origin origin =
		options->off_cpu && options->call_graph ? STACK_AT_SWITCH : STACK_ANYWHERE;
	AUTO(sampling_free) sampled_list events = {};

	if (parse_events(options, &events, err) ||
	    (!events.count && wants_default_event(plan) &&
	     sampling_add(&events, NULL, (struct rate){}, err)))
		return -1;
	vec_for_each(name, &options->trigger_tracepoints)
		if (sampling_add(&events, *name, (struct rate){ .period = 1 }, err))
			return error_prefix(err, "--dump-on");
	vec_for_each(event, &events) {
		struct source *source = add_following(plan, ROLE_SAMPLES, event);

		sampling_add_stacks(&source->attr, options, origin);
	}
	return options->off_cpu ? plan_switches(plan, err) : 0;
}

/*
 * A perf_event program gets its own copy of the run's event. On a shared one its return value would
 * drop samples, and the kernel would drop those that land inside other BPF programs.
 */
static int plan_sampler(struct plan *plan, const struct script_sampler *sampler, size_t run_sources,
			struct error *err)
{
	const struct rate rate = { plan->options->frequency ?: SAMPLER_FREQUENCY,
				   plan->options->period };
	AUTO(sampling_free) sampled_list events = {};

	for (size_t i = 0; i < run_sources && !sampler->event; i++) {
		const struct source *source = plan->set->sources.items[i];

		if (source->attr.type != PERF_TYPE_TRACEPOINT && !source->attr.context_switch)
			vec_push(&events,
				 (struct sampled_event){ xstrdup(source->name), source->attr });
	}
	if (!events.count && sampling_add(&events, sampler->event, rate, err))
		return error_prefix(err, "%s", bpf_program__name(sampler->program));
	vec_for_each(event, &events) {
		struct source *source = add_following(plan, ROLE_SAMPLER, event);

		source->program = sampler->program;
		if (plan->options->samplers_only && !plan->catalog->counted.name)
			plan->catalog->counted =
				(struct event){ .name = xstrdup(event->name), .attr = event->attr };
		source->attr.sample_type &= STREAM_SAMPLE_FIELDS | PERF_SAMPLE_PERIOD;
		/* A program on a precise event may take stacks only if it has whole chains. */
		source->attr.exclude_callchain_user = source->attr.exclude_callchain_kernel = 0;
		if (source->attr.precise_ip)
			source->attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	}
	return 0;
}

static int plan_counter(struct plan *plan, const struct script_counter *counter, struct error *err)
{
	struct perf_event_attr attr;

	if (event_name_parse(counter->event, &attr, err))
		return -1;
	attr.size = PERF_ATTR_SIZE_VER7;
	attr.pinned = 1; /* a multiplexed counter would give wrong differences */
	event_set_add(plan->set, ROLE_COUNTER, counter->event, &attr)->map = counter->map;
	return 0;
}

static void plan_output(struct plan *plan, struct script_output *output, bool counts_everyone)
{
	struct perf_event_attr attr = perf_attr_bpf_output();
	struct source *source;

	sampling_add_stacks(&attr, plan->options, STACK_AT_PROBE);
	source = event_set_add(plan->set, ROLE_OUTPUT, output->schema->name, &attr);
	source->output = output;
	source->map = output->map;
	source->map_row = output->row;
	/* An event of the cgroup takes no output from other tasks. */
	source->follows_target =
		output->unfiltered && counts_everyone && plan->set->target->kind == TARGET_CGROUP;
}

static void plan_sideband(struct plan *plan)
{
	const struct needs *needs = &plan->needs;
	struct perf_event_attr tasks = perf_attr_dummy(), programs = tasks, both;
	struct source *source;

	tasks.comm = tasks.comm_exec = tasks.task = 1;
	tasks.mmap = tasks.mmap2 = needs->new_mappings;
	tasks.mmap_data = needs->data_mappings;
	both = tasks;
	both.ksymbol = both.bpf_event = programs.ksymbol = programs.bpf_event = 1;
	plan->sideband = describe_sideband(plan->catalog, &both);
	if (!needs->task_names)
		return;
	source = event_set_add(plan->set, ROLE_SIDEBAND, "for tasks and mappings", &tasks);
	source->follows_target = !needs->all_tasks;
	source->event = plan->sideband;
	if (needs->new_programs)
		event_set_add(plan->set, ROLE_SIDEBAND, "for BPF programs", &programs)->event =
			plan->sideband;
}

/* Settings that the catalog's attrs must not have, since the stream does not show them. */
static void tune_sources(const struct plan *plan)
{
	const u64 read_format = losses_read_format();
	/* Each field costs the traced program time, and drain.c can fill these in. */
	const u64 omitted = PERF_SAMPLE_CPU | (plan->needs.script_addresses ? 0 : PERF_SAMPLE_IP);

	vec_for_each(source, &plan->set->sources) {
		if ((*source)->role != ROLE_COUNTER)
			(*source)->attr.read_format = read_format;
		if ((*source)->role != ROLE_OUTPUT)
			continue;
		if ((*source)->output->stamp)
			(*source)->attr.sample_type = PERF_SAMPLE_RAW;
		else
			(*source)->attr.sample_type &= ~omitted;
	}
}

/* With samplers_only, the events of -e and -F served only to be copied by plan_sampler(). */
static void drop_unshown_events(struct event_set *set)
{
	size_t kept = 0;

	vec_for_each(source, &set->sources) {
		if ((*source)->role == ROLE_SAMPLES && !(*source)->attr.context_switch &&
		    (*source)->attr.type != PERF_TYPE_TRACEPOINT)
			source_free(*source);
		else
			set->sources.items[kept++] = *source;
	}
	set->sources.count = kept;
}

int plan_scripts(struct plan *plan, struct bpf_map *scheduler, struct error *err)
{
	const size_t run_sources = plan->set->sources.count;

	vec_for_each(script, plan->scripts) {
		vec_for_each(output, &(*script)->outputs)
			plan_output(plan, output, (*script)->counts_everyone);
		vec_for_each(sampler, probes_samplers(*script))
			if (plan_sampler(plan, sampler, run_sources, err))
				return -1;
		vec_for_each(counter, probes_counters(*script))
			if (plan_counter(plan, counter, err))
				return -1;
	}
	if (plan->options->off_cpu)
		scheduler_plan(plan->set, scheduler, plan->options->call_graph == CALL_GRAPH_AUTO);
	if (plan->options->samplers_only)
		drop_unshown_events(plan->set);
	if (describe_run(plan->catalog, plan->set, plan->scripts, err))
		return -1;
	plan->needs = needs_of(plan->options, plan->set->target, plan->scripts, plan->catalog);
	plan_sideband(plan);
	tune_sources(plan);
	return 0;
}
