#include "capture/plan/plan.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/rings/sampling.h"
#include "kernel/events/event_names.h"
#include "kernel/events/perf_event.h"
#include "kernel/features.h"
#include "kernel/tracefs.h"
#include "probes/probes.h"
#include "records/tracepoint/format.h"

#define SAMPLER_FREQUENCY 99
#define HIGHEST_TRACEPOINT_ID 0xfffe

static struct event *add_to_catalog(struct plan *plan, const struct perf_event_attr *attr,
				    const char *name)
{
	struct event *event = catalog_add_event(plan->catalog, attr, name);

	catalog_add_id(plan->catalog, event, event->index + 1);
	return event;
}

static struct source *add_following(struct plan *plan, enum source_role role,
				    const struct sampled_event *event)
{
	struct source *source = event_set_add(plan->set, role, event->name, &event->attr);

	source->follows_target = true;
	return source;
}

static int add_format(struct catalog *catalog, struct event *event, struct error *err)
{
	AUTO_FREE char *system = xstrndup(event->name, strcspn(event->name, ":"));
	const char *name = event->name + strlen(system) + 1;
	AUTO(out_free) struct out text = {};
	AUTO_FREE char *path = NULL;

	if (!strchr(event->name, ':'))
		return fail_usage(err, "name the tracepoint %s as SYSTEM:NAME", event->name);
	if (!catalog->tracepoints) {
		catalog->tracepoints = trace_formats_create(__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
							    sizeof(long), sysconf(_SC_PAGESIZE));
		if (tracefs_read("printk_formats", &text, err) == 0)
			trace_formats_add_strings(catalog->tracepoints, out_text(&text), text.size);
		text.size = 0;
	}
	event->tracepoint = trace_formats_find(catalog->tracepoints, event->attr.config);
	if (event->tracepoint)
		return 0;
	path = xasprintf("events/%s/%.*s/format", system, (int)strcspn(name, ":/"), name);
	if (tracefs_read(path, &text, err))
		return -1;
	event->tracepoint =
		trace_formats_add(catalog->tracepoints, system, out_text(&text), text.size, err);
	return event->tracepoint ? 0 : -1;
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
	sampling_add_stacks(&source->attr, plan->options, STACK_AT_SWITCH);
	source->event = add_to_catalog(plan, &source->attr, "context-switches");
	source->event->kind = EVENT_SWITCH_OUT;
	return 0;
}

/* As `perf record` does with no event. */
static bool wants_default_event(const struct plan *plan)
{
	return !plan->scripts->count &&
	       (plan->options->recorded || plan->options->call_graph != CALL_GRAPH_NONE);
}

int plan_events(struct plan *plan, struct error *err)
{
	const struct capture_options *options = plan->options;
	/* A call's time on and off the CPU belongs under the same callers. */
	const enum stack_origin origin =
		options->off_cpu && options->call_graph ? STACK_AT_SWITCH : STACK_ANYWHERE;
	AUTO(sampling_free) sampled_list events = {};

	if (parse_events(options, &events, err) ||
	    (!events.count && wants_default_event(plan) &&
	     sampling_add(&events, NULL, (struct rate){}, err)))
		return -1;
	vec_for_each(event, &events) {
		struct source *source = add_following(plan, ROLE_SAMPLES, event);

		if (options->samplers_only)
			continue;
		sampling_add_stacks(&source->attr, options, origin);
		source->event = add_to_catalog(plan, &source->attr, source->name);
		if (source->event->kind == EVENT_TRACEPOINT &&
		    add_format(plan->catalog, source->event, err))
			return -1;
	}
	return options->off_cpu ? plan_switches(plan, err) : 0;
}

/*
 * A program gets an event of its own, a twin of the run's. On one event the program's result would
 * drop samples, and the kernel would drop those that land inside other BPF programs.
 */
static int plan_sampler(struct plan *plan, const struct script_sampler *sampler, size_t run_sources,
			struct error *err)
{
	struct rate rate = { sampler->frequency, sampler->period };
	AUTO(sampling_free) sampled_list events = {};
	const bool has_own_rate = rate.frequency || rate.period;

	for (size_t i = 0; i < run_sources && !sampler->event && !has_own_rate; i++) {
		const struct source *source = plan->set->sources.items[i];

		if (source->attr.type != PERF_TYPE_TRACEPOINT && !source->attr.context_switch)
			vec_push(&events,
				 (struct sampled_event){ xstrdup(source->name), source->attr });
	}
	if (!has_own_rate)
		rate = (struct rate){ plan->options->frequency ?: SAMPLER_FREQUENCY,
				      plan->options->period };
	if (!events.count && sampling_add(&events, sampler->event, rate, err))
		return error_prefix(err, "%s", bpf_program__name(sampler->program));
	vec_for_each(event, &events) {
		struct source *source = add_following(plan, ROLE_SAMPLER, event);

		source->program = sampler->program;
		source->attr.sample_type &= STREAM_SAMPLE_FIELDS | PERF_SAMPLE_PERIOD;
		/* On a precise event, a program may take stacks only if the event has whole ones. */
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

static u64 unused_tracepoint_id(const struct catalog *catalog)
{
	u64 id = HIGHEST_TRACEPOINT_ID;

	/* The kernel counts up from 1, and we count down. */
	vec_for_each(event, &catalog->events)
		if (event_is_from_script(*event))
			id = (*event)->attr.config - 1;
	while (catalog->tracepoints && trace_formats_find(catalog->tracepoints, id))
		id--;
	return id;
}

static struct event *event_for_schema(struct plan *plan, const struct schema *schema,
				      struct perf_event_attr attr)
{
	AUTO_FREE char *name = xasprintf("bpf:%s", schema->name);
	struct event *event;

	vec_for_each(known, &plan->catalog->events)
		if ((*known)->schema == schema)
			return *known;
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = unused_tracepoint_id(plan->catalog);
	event = add_to_catalog(plan, &attr, name);
	event->kind = schema->print_text ? EVENT_PRINT : EVENT_SCRIPT;
	event->schema = schema;
	return event;
}

static struct perf_event_attr output_attr(void)
{
	/* PERF_SAMPLE_PERIOD would be 0 in these samples, and perf would give them no weight. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
	};

	perf_attr_for_stream(&attr);
	return attr;
}

/*
 * The traced program pays for each field that the kernel writes. The ring tells the CPU, and few
 * runs show where an event was sent from. drain.c gives the sample its usual form.
 */
static u64 needless_fields(const struct capture_options *options)
{
	const bool needs_ip =
		options->recorded || options->addresses || options->call_graph != CALL_GRAPH_NONE;

	return PERF_SAMPLE_CPU | (needs_ip ? 0 : PERF_SAMPLE_IP);
}

static void plan_output(struct plan *plan, struct script_output *output)
{
	struct perf_event_attr attr = output_attr();
	struct source *source;

	sampling_add_stacks(&attr, plan->options, STACK_AT_PROBE);
	if (output->owns_schema)
		catalog_add_schema(plan->catalog, output->schema);
	output->owns_schema = false;
	source = event_set_add(plan->set, ROLE_OUTPUT, output->schema->name, &attr);
	source->event = event_for_schema(plan, output->schema, attr);
	source->attr.sample_type &= ~needless_fields(plan->options);
	source->output = output;
	source->map = output->map;
	source->map_row = output->row;
	if (output->unfiltered && plan->set->target->kind == TARGET_CGROUP)
		notice("%s was compiled elsewhere: its events are not limited to the cgroup",
		       source->name);
}

static bool needs_symbols(const struct plan *plan)
{
	const struct catalog *catalog = plan->catalog;

	vec_for_each(event, &catalog->events)
		if (!event_is_from_script(*event))
			return true;
	vec_for_each(schema, &catalog->schemas)
		if ((*schema)->has_symbols)
			return true;
	return plan->options->recorded || plan->options->call_graph != CALL_GRAPH_NONE ||
	       plan->options->source_lines || catalog->has_stack_aggregates;
}

static bool can_watch_whole_cpus(const struct target *target)
{
	const struct perf_event_attr attr = perf_attr_dummy();
	AUTO_CLOSE int fd = perf_open(&attr, -1, target->online_cpus.items[0], 0);

	return fd >= 0;
}

static void plan_sideband(struct plan *plan)
{
	const struct target *target = plan->set->target;
	struct perf_event_attr tasks = perf_attr_dummy(), programs = tasks, both;
	struct source *source;

	plan->needs_symbols = needs_symbols(plan);
	plan->sees_everyone |= !target_is_tasks(target);
	plan->sees_programs = can_watch_whole_cpus(target);
	tasks.comm = tasks.comm_exec = tasks.task = 1;
	tasks.mmap = tasks.mmap2 = plan->needs_symbols || target_is_tasks(target);
	/* perf's libunwind reads .eh_frame through the process's read-only mappings. */
	tasks.mmap_data = plan->options->recorded && plan->options->call_graph == CALL_GRAPH_DWARF;
	both = tasks;
	both.ksymbol = both.bpf_event = programs.ksymbol = programs.bpf_event = 1;
	plan->sideband = add_to_catalog(plan, &both, "dummy");

	/* Nothing would show a task's name in a run that has only plain aggregates. */
	plan->follows_tasks =
		plan->catalog->events.count > 1 || plan->needs_symbols || plan->options->bpf_events;
	if (!plan->follows_tasks)
		return;
	source = event_set_add(plan->set, ROLE_SIDEBAND, "for tasks and mappings", &tasks);
	source->follows_target = !plan->sees_everyone;
	source->event = plan->sideband;
	if (plan->sees_programs)
		event_set_add(plan->set, ROLE_SIDEBAND, "for BPF programs", &programs)->event =
			plan->sideband;
}

/* With samplers_only, the events of -e and -F were just patterns for the twins. */
static void drop_unshown_events(struct event_set *set)
{
	size_t kept = 0;

	vec_for_each(source, &set->sources) {
		if ((*source)->role == ROLE_SAMPLES && !(*source)->event)
			source_free(*source);
		else
			set->sources.items[kept++] = *source;
	}
	set->sources.count = kept;
}

int plan_scripts(struct plan *plan, struct bpf_map *wakeups, struct error *err)
{
	const size_t run_sources = plan->set->sources.count;
	const struct perf_event_attr wakeup_attr = output_attr();
	const u64 read_format = kernel_has(FEATURE_LOST_COUNTS) ? PERF_FORMAT_LOST : 0;

	vec_for_each(script, plan->scripts) {
		plan->sees_everyone |= (*script)->sees_everyone;
		vec_for_each(output, &(*script)->outputs)
			plan_output(plan, output);
		vec_for_each(sampler, probes_samplers(*script))
			if (plan_sampler(plan, sampler, run_sources, err))
				return -1;
		vec_for_each(counter, probes_counters(*script))
			if (plan_counter(plan, counter, err))
				return -1;
	}
	if (plan->options->off_cpu)
		event_set_add(plan->set, ROLE_WAKEUPS, "wake-ups", &wakeup_attr)->map = wakeups;
	drop_unshown_events(plan->set);
	plan_sideband(plan);
	vec_for_each(source, &plan->set->sources)
		if ((*source)->role != ROLE_COUNTER)
			(*source)->attr.read_format = read_format | PERF_FORMAT_TOTAL_TIME_ENABLED |
						      PERF_FORMAT_TOTAL_TIME_RUNNING;
	return 0;
}
