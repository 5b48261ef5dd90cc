#include "records/stream/catalog.h"

#include <string.h>

#include "base/alloc.h"
#include "records/schema/schema.h"
#include "records/tracepoint/format.h"

static enum event_kind kind_of(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return EVENT_TRACEPOINT;
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT)
		return EVENT_BPF_OUTPUT;
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY)
		return EVENT_SIDEBAND;
	return EVENT_SAMPLED;
}

static struct sample_layout sample_layout_of(u64 fields)
{
	const u32 time_word = __builtin_popcountll(
		fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));

	return (struct sample_layout){
		.leading_size = 8 * __builtin_popcountll(fields & LEADING_FIELDS),
		.time_word = time_word,
		.id_word = fields & PERF_SAMPLE_IDENTIFIER ?
				   0 :
				   time_word + __builtin_popcountll(fields & (PERF_SAMPLE_TIME |
									      PERF_SAMPLE_ADDR)),
	};
}

void event_change_attr(struct event *event, const struct perf_event_attr *attr)
{
	event->attr = *attr;
	event->layout = sample_layout_of(attr->sample_type);
}

struct event *catalog_add_event(struct catalog *catalog, const struct perf_event_attr *attr,
				const char *name)
{
	struct event *event = NEW(struct event);

	event->index = catalog->events.count;
	event->kind = kind_of(attr);
	event->name = xstrdup(name);
	event_change_attr(event, attr);
	vec_push(&catalog->events, event);
	return event;
}

void catalog_add_id(struct catalog *catalog, struct event *event, u64 id)
{
	vec_push(&event->ids, id);
	table_put(&catalog->events_by_id, id, event);
}

u32 catalog_add_schema(struct catalog *catalog, struct schema *schema)
{
	vec_push(&catalog->schemas, schema);
	return catalog->schemas.count - 1;
}

const char *event_short_name(const struct event *event)
{
	static const char prefix[] = "bpf:";

	if (event_is_from_script(event) && strncmp(event->name, prefix, strlen(prefix)) == 0)
		return event->name + strlen(prefix);
	return event->name;
}

void catalog_free(struct catalog *catalog)
{
	vec_for_each(event, &catalog->events) {
		free((*event)->name);
		vec_free(&(*event)->ids);
		free(*event);
	}
	vec_free(&catalog->events);
	table_free(&catalog->events_by_id, NULL);
	vec_for_each(schema, &catalog->schemas)
		schema_free(*schema);
	vec_free(&catalog->schemas);
	if (catalog->tracepoints)
		trace_formats_free(catalog->tracepoints);
	vec_for_each(file, &catalog->build_ids)
		free(file->path);
	vec_free(&catalog->build_ids);
	vec_for_each(word, &catalog->command_line)
		free(*word);
	vec_free(&catalog->command_line);
	free(catalog->counted.name);
	free(catalog->hostname);
	free(catalog->release);
	free(catalog->arch);
	*catalog = (struct catalog){};
}
