#include "views/registry.h"

#include "views/output.h"

/* The first is the default. */
static const struct view_type *const types[] = { &text_view, &json_view, &folded_view,
						 &flamegraph_view, &trace_view };

static const struct view_type *find_type(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (!name || !strcmp(name, types[i]->name))
			return types[i];
	return NULL;
}

int view_check_name(const char *name, struct error *err)
{
	struct out names = {};

	if (find_type(name))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		out_printf(&names, "%s%s", i ? ", " : "", types[i]->name);
	fail_usage(err, "there is no format '%s'", name);
	error_hint(err, "the formats are %s", out_text(&names));
	out_free(&names);
	return -1;
}

bool view_is_document(const struct view_options *options)
{
	const struct view_type *type = find_type(options->name);

	return type && type->is_document;
}

struct view *view_create(const struct catalog *catalog, const struct view_options *options,
			 const struct span_options *spans, struct error *err)
{
	if (view_check_name(options->name, err))
		return NULL;
	return output_create(find_type(options->name), catalog, options, spans, err);
}
