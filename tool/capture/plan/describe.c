#include "capture/plan/describe.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "kernel/tracefs.h"
#include "records/stream/details.h"
#include "records/tracepoint/format.h"

#define HIGHEST_TRACEPOINT_ID 0xfffe

static void describe_machine(struct catalog *catalog, const struct target *target)
{
	struct utsname names = {};
	struct timespec wall;

	uname(&names);
	catalog->live = true;
	catalog->hostname = xstrdup(names.nodename);
	catalog->release = xstrdup(names.release);
	catalog->arch = xstrdup(names.machine);
	catalog->cpus_online = target->online_cpus.count;
	catalog->cpus_possible = target->cpu_slots;
	clock_gettime(CLOCK_REALTIME, &wall);
	catalog->reference_ns = monotonic_ns();
	catalog->reference_wall_ns = nanoseconds_of(&wall);
}

static void describe_command_line(struct catalog *catalog)
{
	AUTO(out_free) struct out words = {};

	read_file(AT_FDCWD, "/proc/self/cmdline", CMDLINE_MAX, &words);
	out_text(&words);
	for (size_t at = 0; at < words.size; at += strlen(words.data + at) + 1)
		vec_push(&catalog->command_line, xstrdup(words.data + at));
}

static struct event *add_event(struct catalog *catalog, const struct perf_event_attr *attr,
			       const char *name)
{
	struct event *event = catalog_add_event(catalog, attr, name);

	catalog_add_id(catalog, event, event->index + 1);
	return event;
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

static int describe_sampled(struct catalog *catalog, struct source *source, struct error *err)
{
	const bool is_switch = source->attr.context_switch;
	struct event *event =
		add_event(catalog, &source->attr, is_switch ? "context-switches" : source->name);

	source->event = event;
	if (is_switch)
		event->kind = EVENT_SWITCH_OUT;
	return event->kind == EVENT_TRACEPOINT ? add_format(catalog, event, err) : 0;
}

static u64 unused_tracepoint_id(const struct catalog *catalog)
{
	u64 id = HIGHEST_TRACEPOINT_ID;

	/* The kernel numbers tracepoints up from 1, so number ours down from the top. */
	vec_for_each(event, &catalog->events)
		if (event_is_from_script(*event))
			id = (*event)->attr.config - 1;
	while (catalog->tracepoints && trace_formats_find(catalog->tracepoints, id))
		id--;
	return id;
}

/* A script's output appears as a tracepoint, so that stock perf can print its fields. */
static const struct event *describe_output(struct catalog *catalog, const struct source *source)
{
	struct schema *schema = source->output->schema;
	AUTO_FREE char *name = xasprintf("bpf:%s", schema->name);
	struct perf_event_attr attr = source->attr;
	struct event *event;

	vec_for_each(known, &catalog->events)
		if ((*known)->schema == schema)
			return *known;
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = unused_tracepoint_id(catalog);
	event = add_event(catalog, &attr, name);
	event->kind = schema->print_text ? EVENT_PRINT : EVENT_SCRIPT;
	event->schema = schema;
	return event;
}

static u32 add_schema(struct catalog *catalog, struct schema *schema)
{
	return schema ? catalog_add_schema(catalog, schema) : NO_SCHEMA;
}

static void describe_aggregate(struct catalog *catalog, struct script_aggregate *aggregate)
{
	if (aggregate->storage == STORED_IN_STOPWATCH)
		return;
	aggregate->head.key_schema = add_schema(catalog, aggregate->key_schema);
	aggregate->head.value_schema = add_schema(catalog, aggregate->value_schema);
	aggregate->in_catalog = true;
	catalog->has_aggregates = true;
	catalog->has_stack_aggregates |= aggregate->stacks[0] != NULL;
}

int describe_run(struct catalog *catalog, struct event_set *set, const script_list *scripts,
		 struct error *err)
{
	describe_machine(catalog, set->target);
	describe_command_line(catalog);
	vec_for_each(script, scripts) {
		vec_for_each(aggregate, &(*script)->aggregates)
			describe_aggregate(catalog, aggregate);
		vec_for_each(output, &(*script)->outputs) {
			if (output->owns_schema)
				catalog_add_schema(catalog, output->schema);
			output->owns_schema = false;
		}
	}
	vec_for_each(each, &set->sources) {
		struct source *source = *each;

		if (source->role == ROLE_OUTPUT)
			source->event = describe_output(catalog, source);
		if (source->role == ROLE_SAMPLES && describe_sampled(catalog, source, err))
			return -1;
	}
	return 0;
}

const struct event *describe_sideband(struct catalog *catalog, const struct perf_event_attr *attr)
{
	return add_event(catalog, attr, "dummy");
}
