/* Prometheus's text format. */
#include "base/guard.h"
#include "views/prometheus/exposition.h"

static const char *const type_names[] = {
	[METRIC_COUNTER] = "counter",	  [METRIC_GAUGE] = "gauge",
	[METRIC_SUMMARY] = "summary",	  [METRIC_UNTYPED] = "untyped",
	[METRIC_HISTOGRAM] = "histogram",
};

/* Exact, since the decimal point is only moved. */
static void put_decimal(struct out *out, s128 value, u32 decimals)
{
	const u64 scale = power_of_ten(decimals);
	const u128 magnitude = magnitude_of(value);
	u64 fraction = magnitude % scale;

	if (value < 0)
		out_char(out, '-');
	out_integer128(out, magnitude / scale, false);
	if (!fraction)
		return;
	for (; fraction % 10 == 0; decimals--)
		fraction /= 10;
	out_char(out, '.');
	out_unsigned_in(out, fraction, decimals, '0');
}

/* Each is followed by a comma. Control characters were escaped when the label was made. */
static void put_labels(struct out *out, const struct exposition *exposition,
		       const struct series *series)
{
	for (size_t at = series->labels; at < series->labels_end; at++) {
		const char *text = exposition->labels.data;

		out_string(out, text + at);
		out_string(out, "=\"");
		for (at += strlen(text + at) + 1; text[at]; at++) {
			if (text[at] == '"' || text[at] == '\\')
				out_char(out, '\\');
			out_char(out, text[at]);
		}
		out_string(out, "\",");
	}
}

static void put_line(struct out *out, const char *name, const char *ending,
		     const struct out *labels, s128 value, u32 decimals)
{
	out_string(out, name);
	out_string(out, ending);
	if (labels->size) {
		out_char(out, '{');
		out_bytes(out, labels->data, labels->size - 1);
		out_char(out, '}');
	}
	out_char(out, ' ');
	put_decimal(out, value, decimals);
	out_char(out, '\n');
}

static void put_buckets(struct out *out, const struct family *family, const struct series *series,
			struct out *labels)
{
	const size_t own_labels = labels->size;
	u64 count = 0;

	for (size_t i = 0; i <= family->bounds.count; i++) {
		out_string(labels, "le=\"");
		if (i < family->bounds.count)
			put_decimal(labels, family->bounds.items[i], series->decimals);
		else
			out_string(labels, "+Inf");
		out_string(labels, "\",");
		count += series->histogram.classic.items[i];
		put_line(out, family->name, "_bucket", labels, count, 0);
		labels->size = own_labels;
	}
}

static void put_series(struct out *out, const struct family *family, const struct series *series,
		       struct out *labels)
{
	if (family->type != METRIC_HISTOGRAM && family->type != METRIC_SUMMARY) {
		put_line(out, family->name, "", labels, series->value, series->decimals);
		return;
	}
	if (family->type == METRIC_HISTOGRAM)
		put_buckets(out, family, series, labels);
	if (!family->buckets_only)
		put_line(out, family->name, "_sum", labels, series->value, series->decimals);
	put_line(out, family->name, "_count", labels, series->count, 0);
}

void exposition_text(const struct exposition *exposition, struct out *out)
{
	AUTO(out_free) struct out labels = {};

	vec_for_each(family, &exposition->families) {
		if (family->series.count)
			out_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
				   family->name, type_names[family->type]);
		vec_for_each(series, &family->series) {
			labels.size = 0;
			put_labels(&labels, exposition, series);
			put_series(out, family, series, &labels);
		}
	}
}
