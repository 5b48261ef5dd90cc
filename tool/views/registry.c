#include "views/registry.h"

#include "views/output.h"

/* The first is the default. */
static const struct view_type *const types[] = { &text_view,	   &json_view,	    &folded_view,
						 &flamegraph_view, &trace_view,	    &perfetto_view,
						 &pprof_view,	   &prometheus_view };

static const struct view_type *find_type(const char *name, struct error *err)
{
	struct out names = {};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (!name || !strcmp(name, types[i]->name))
			return types[i];
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		out_printf(&names, "%s%s", i ? ", " : "", types[i]->name);
	fail_usage(err, "there is no format '%s'", name);
	error_hint(err, "the formats are %s", out_text(&names));
	out_free(&names);
	return NULL;
}

int view_check_name(const char *name, struct error *err)
{
	return find_type(name, err) ? 0 : -1;
}

bool view_is_document(const struct view_options *options)
{
	struct error ignored; /* view_create() will fail with it */
	const struct view_type *type = find_type(options->name, &ignored);

	return type && type->is_document;
}

const struct view_traits *view_traits(const struct view_options *options)
{
	struct error ignored;

	return &find_type(options->name, &ignored)->traits;
}

bool view_shows_source_lines(const struct view_options *options)
{
	return view_traits(options)->source_lines ||
	       columns_include(&options->columns, COLUMN_SRCLINE);
}

struct view *view_create(const struct catalog *catalog, const struct view_options *options,
			 const struct span_options *spans, struct error *err)
{
	const struct view_type *type = find_type(options->name, err);

	return type ? output_create(type, catalog, options, spans, err) : NULL;
}
