#include "script/object/field_options.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "records/schema/leaves.h"
#include "records/schema/number_names.h"
#include "script/aggregates/plain.h"

static const struct {
	const char *name;
	enum field_display display;
} formats[] = {
	{ "address", DISPLAY_ADDRESS },	  { "bytes", DISPLAY_BYTES },
	{ "duration", DISPLAY_DURATION }, { "errno", DISPLAY_ERRNO },
	{ "hex", DISPLAY_HEX },		  { "plain", DISPLAY_PLAIN },
	{ "port", DISPLAY_PORT },	  { "string", DISPLAY_STRING },
	{ "strings", DISPLAY_STRINGS },	  { "symbol", DISPLAY_SYMBOL },
};

static const struct {
	const char *name;
	u64 ns;
} units[] = { { "ns", 1 }, { "us", NS_PER_US }, { "ms", NS_PER_MS }, { "s", NS_PER_SECOND } };

/* One option, as it is tried on every field of the events and the plain maps. */
struct change {
	const char *option, *text;
	char *path; /* a pattern: FIELD, or a longer path such as EVENT.STRUCT.FIELD */
	enum field_display display;
	void (*name_numbers)(struct field *field);
	u64 scale;
	int (*apply)(const struct change *change, struct schema *schema, struct field *field,
		     struct error *err);
	struct script_aggregate *map; /* that the field belongs to; NULL for an event */
	struct bpf_map *stacks;	      /* the stack-trace map of that map's script */
	struct suggestions near;
	u32 matches;
};

static int refuse_field(const struct change *change, const struct field *field, const char *why,
			struct error *err)
{
	return fail_usage(err, "%s %s: %s, of %u bytes, %s", change->option, change->text,
			  *field->name ? field->name : change->path, field->size, why);
}

static int set_display(const struct change *change, struct schema *schema, struct field *field,
		       struct error *err)
{
	struct field *shown = field;

	(void)schema;
	while (!field_allows(shown, change->display) && shown->kind == FIELD_ARRAY)
		shown++;
	if (!field_allows(shown, change->display))
		return refuse_field(change, field, "cannot be shown that way", err);
	shown->display = change->display;
	return 0;
}

static int set_names(const struct change *change, struct schema *schema, struct field *field,
		     struct error *err)
{
	(void)schema;
	if (field->kind != FIELD_INTEGER || field->size > sizeof(u64))
		return refuse_field(change, field, "is not an integer", err);
	field->display = DISPLAY_PLAIN;
	change->name_numbers(field);
	return 0;
}

static int set_stack(const struct change *change, struct schema *schema, struct field *field,
		     struct error *err)
{
	(void)schema;
	if (!change->map || !field_is_word(field) || field->size < sizeof(u32))
		return refuse_field(change, field, "is not a stack id in a map", err);
	if (!change->stacks)
		return refuse_field(change, field, "needs a script with one stack-trace map", err);
	field->display = DISPLAY_STACK;
	change->map->stacks[0] = change->stacks;
	return 0;
}

static int index_of_number(const struct change *change, const struct schema *schema,
			   const struct field *field, u32 *index, struct error *err)
{
	*index = field - schema->fields.items;
	if (schema_has_number_at(schema, *index))
		return 0;
	return refuse_field(change, field, "is not an integer at the top of its event", err);
}

static int set_subject(const struct change *change, struct schema *schema, struct field *field,
		       struct error *err)
{
	return index_of_number(change, schema, field, &schema->subject_field, err);
}

static int set_request(const struct change *change, struct schema *schema, struct field *field,
		       struct error *err)
{
	return index_of_number(change, schema, field, &schema->request_field, err);
}

static int set_duration(const struct change *change, struct schema *schema, struct field *field,
			struct error *err)
{
	field->display = DISPLAY_DURATION;
	schema->duration_scale = change->scale;
	return index_of_number(change, schema, field, &schema->duration_field, err);
}

static size_t count_dots(const char *path)
{
	size_t count = 0;

	for (; *path; path++)
		count += *path == '.';
	return count;
}

/* Compares as many trailing names as the pattern has, so that `*` never matches a dot. */
static bool ends_with_path(const char *whole, const char *pattern)
{
	for (size_t dots = count_dots(whole); dots > count_dots(pattern); dots--)
		whole = strchr(whole, '.') + 1;
	return !fnmatch(pattern, whole, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is bounded. */
static int change_members(struct change *change, struct schema *schema, struct field *parent,
			  const char *prefix, struct error *err)
{
	for_each_member(member, parent) {
		AUTO_FREE char *path =
			xasprintf("%s%s%s", prefix, *member->name ? "." : "", member->name);

		if (*member->name && ends_with_path(path, change->path)) {
			change->matches++;
			if (change->apply(change, schema, member, err))
				return -1;
		} else if (*member->name) {
			suggest_offer(&change->near, member->name);
		}
		if (change_members(change, schema, member, path, err))
			return -1;
	}
	return 0;
}

/* A key or value that is not a struct is addressed as MAP.key or MAP.value. */
static int change_part(struct change *change, struct schema *schema, const char *part,
		       struct error *err)
{
	struct field *root = schema ? schema->fields.items : NULL;
	AUTO_FREE char *path = NULL;

	if (!root)
		return 0;
	path = xasprintf("%s.%s", schema->name, part);
	if (root->kind != FIELD_STRUCT && ends_with_path(path, change->path)) {
		change->matches++;
		if (change->apply(change, schema, root, err))
			return -1;
	}
	if (change_members(change, schema, root, schema->name, err))
		return -1;
	return schema_finish(schema, err);
}

static int change_maps(struct change *change, const struct script *script, struct error *err)
{
	change->stacks = only_stack_map(script->object);
	vec_for_each(map, &script->aggregates) {
		change->map = map;
		if (aggregate_is_plain(map) &&
		    (change_part(change, map->key_schema, "key", err) ||
		     change_part(change, map->value_schema, "value", err)))
			return -1;
	}
	change->map = NULL;
	return 0;
}

static int apply_change(struct change *change, const script_list *scripts, struct error *err)
{
	const bool fits_maps = change->apply == set_display || change->apply == set_stack ||
			       change->apply == set_names;

	change->near.typed = change->path;
	vec_for_each(script, scripts) {
		vec_for_each(output, &(*script)->outputs) {
			struct schema *schema = output->schema;

			if (!output->owns_schema || schema->print_text || !schema->fields.count)
				continue;
			if (change_members(change, schema, schema->fields.items, schema->name,
					   err) ||
			    schema_finish(schema, err))
				return -1;
		}
		if (fits_maps && change_maps(change, *script, err))
			return -1;
	}
	if (change->matches)
		return 0;
	fail_usage(err, "%s %s: no event%s has a field %s", change->option, change->text,
		   fits_maps ? " or printed map" : "", change->path);
	return suggest_hint(&change->near, err);
}

static int apply_format(const script_list *scripts, const char *text, struct error *err)
{
	AUTO_FREE char *path = xstrndup(text, strcspn(text, "="));
	const char *name = text + strlen(path) + !!strchr(text, '=');
	struct change change = { .option = "--field-format", .text = text, .path = path };

	if (!strcmp(name, "subject"))
		change.apply = set_subject;
	if (!strcmp(name, "handoff"))
		change.apply = set_request;
	if (!strcmp(name, "stack"))
		change.apply = set_stack;
	if (!strcmp(name, "syscall") || !strcmp(name, "signal")) {
		change.apply = set_names;
		change.name_numbers =
			!strcmp(name, "syscall") ? field_name_syscalls : field_name_signals;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!strcmp(name, formats[i].name)) {
			change.apply = set_display;
			change.display = formats[i].display;
		}
	}
	if (change.apply)
		return apply_change(&change, scripts, err);
	fail_usage(err, "--field-format %s: expected FIELD=FORMAT", text);
	return error_hint(err, "the formats are address, bytes, duration, errno, handoff, hex, "
			       "plain, port, signal, stack, string, strings, subject, symbol and "
			       "syscall");
}

/* The unit follows a colon, or ends the field's name. */
static int apply_span(const script_list *scripts, const char *text, struct error *err)
{
	AUTO_FREE char *path = xstrndup(text, strcspn(text, ":"));
	const char *colon = strchr(text, ':'), *unit = colon ?: strrchr(text, '_');
	struct change change = { .option = "--span",
				 .text = text,
				 .path = path,
				 .apply = set_duration,
				 .scale = !colon };

	for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++)
		if (!strcmp(unit + 1, units[i].name))
			change.scale = units[i].ns;
	if (!change.scale)
		return fail_usage(err, "--span %s: the unit is ns, us, ms or s", text);
	return apply_change(&change, scripts, err);
}

int field_options_apply(const script_list *scripts, const struct output_options *options,
			struct error *err)
{
	vec_for_each(option, &options->displays)
		if (apply_format(scripts, *option, err))
			return -1;
	vec_for_each(option, &options->spans)
		if (apply_span(scripts, *option, err))
			return -1;
	return 0;
}
