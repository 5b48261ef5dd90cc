#include "cli/script_types.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "cli/contents.h"

/* Whether the event is the map's: by name, or by perf's `-e ./x.o/map:MAP.event=EVENT/`. */
static bool is_tied(const struct catalog *catalog, const struct event *event, const char *map)
{
	AUTO_FREE char *term = xasprintf("map:%s.event=%s", map, event->name);

	if (strcmp(event->name, map) == 0)
		return true;
	vec_for_each(word, &catalog->command_line) {
		const char *found = strstr(*word, term);

		if (found && strchr("/,", found[strlen(term)]))
			return true;
	}
	return false;
}

/*
 * The type sent to the event's map, or to any map if none is tied to it. NULL if there are several.
 */
static const struct schema *find_type(const struct script *script, const struct catalog *catalog,
				      const struct event *event)
{
	const struct schema *found = NULL;
	bool any_tied = false;

	vec_for_each(output, &script->outputs)
		any_tied |= is_tied(catalog, event, bpf_map__name(output->map));
	vec_for_each(output, &script->outputs) {
		if (any_tied && !is_tied(catalog, event, bpf_map__name(output->map)))
			continue;
		if (found && found != output->schema)
			return NULL;
		found = output->schema;
	}
	return found && found->fields.count ? found : NULL;
}

static void take_types(struct script *script, struct catalog *catalog)
{
	vec_for_each(item, &catalog->events) {
		struct event *event = *item;

		if (event->kind != EVENT_BPF_OUTPUT)
			continue;
		event->schema = find_type(script, catalog, event);
		if (!event->schema)
			notice("%s has no one type for the event %s, which is shown as bytes; "
			       "--type MAP=TYPE gives it one",
			       script->name, event->name);
	}
	vec_for_each(output, &script->outputs) {
		if (output->owns_schema)
			catalog_add_schema(catalog, output->schema);
		output->owns_schema = false;
	}
}

static bool has_raw_payloads(const struct catalog *catalog)
{
	vec_for_each(event, &catalog->events)
		if ((*event)->kind == EVENT_BPF_OUTPUT)
			return true;
	return false;
}

int script_types_apply(const char *path, const struct script_options *options,
		       const struct premises *premises, struct catalog *catalog, struct error *err)
{
	AUTO(scripts_close) script_list scripts = {};

	if (path && !has_raw_payloads(catalog))
		notice("%s is not needed: the recording has no event that lacks a type", path);
	else if (path &&
		 scripts_open(&scripts, &(struct script_source){ .path = path }, 1, options, err))
		return -1;
	if (premises_check(premises, unmet_by_scripts(&scripts, false), err))
		return -1;
	if (scripts.count)
		take_types(scripts.items[0], catalog);
	return 0;
}
