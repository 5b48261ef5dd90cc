#include "views/prometheus/exposition.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/text/text.h"

/* Readers take these to mean a counter, or a part of a histogram. */
static const char *const telling_endings[] = { "_total", "_count", "_sum", "_bucket" };

static void end_name(struct out *name, enum metric_type type)
{
	if (type == METRIC_COUNTER) {
		out_string(name, ends_with(out_text(name), "_total") ? "" : "_total");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(telling_endings); i++)
		if (ends_with(out_text(name), telling_endings[i]))
			out_string(name, "_value");
}

struct family *exposition_add_family(struct exposition *exposition, enum metric_type type,
				     const char *stem, const char *unit, const char *help)
{
	struct out name = {};

	for (u32 number = 1; number == 1 || intern_find(&exposition->names, name.data, name.size);
	     number++) {
		name.size = 0;
		out_string(&name, stem);
		if (number > 1)
			out_printf(&name, "_%u", number);
		out_string(&name, unit);
		end_name(&name, type);
	}
	intern_string(&exposition->names, out_text(&name));
	vec_push(&exposition->families,
		 (struct family){ .name = name.data, .help = xstrdup(help), .type = type });
	return vec_last(&exposition->families);
}

struct series *exposition_add_series(struct exposition *exposition, const void *labels,
				     size_t labels_size, s128 value)
{
	struct family *family = vec_last(&exposition->families);
	const size_t start = exposition->labels.size;

	if (exposition->source)
		out_label(&exposition->labels, "source", exposition->source);
	out_bytes(&exposition->labels, labels, labels_size);
	vec_push(&family->series,
		 (struct series){ start, exposition->labels.size, .value = value });
	return vec_last(&family->series);
}

void exposition_free(struct exposition *exposition)
{
	if (!exposition)
		return;
	vec_for_each(family, &exposition->families) {
		vec_for_each(series, &family->series)
			histogram_free(&series->histogram);
		vec_free(&family->series);
		vec_free(&family->bounds);
		free(family->name);
		free(family->help);
	}
	vec_free(&exposition->families);
	out_free(&exposition->labels);
	intern_free(&exposition->names);
	free(exposition);
}

void out_label(struct out *labels, const char *name, const char *value)
{
	out_bytes(labels, name, strlen(name) + 1);
	escape_text(labels, value, strlen(value));
	out_char(labels, '\0');
}
