/* A comparison as JSON: an object for each recording, key and function. */
#include "views/aggregates/aggregate.h"
#include "views/diff/comparison.h"
#include "views/json/values.h"

static size_t limited(const struct output *output, size_t count)
{
	return output->options->top ? MIN(count, output->options->top) : count;
}

static void put_run(struct out *out, const char *type, struct compared_run *run)
{
	out_printf(out, "{\"type\":\"%s\"", type);
	json_string(out, "file", run->name);
	json_number(out, "duration", run->last_time - run->first_time);
	json_string(out, "lost", run->gaps.size ? out_text(&run->gaps) : NULL);
	out_string(out, "}\n");
}

static void put_value(struct out *out, const struct statistic *statistic,
		      const struct figure *figure, const struct series *series, enum side side)
{
	const struct distribution all = series_distribution(figure, series, side);
	s128 value;

	if (!statistic_of(statistic, figure, series, side, &value))
		out_string(out, "null");
	else if (statistic->kind == STATISTIC_MEAN)
		out_mean(out, &all, 3);
	else
		out_integer128(out, value, true);
}

static void put_series(struct out *out, const struct figure *figure, const struct series *series)
{
	out_string(out, "{\"type\":");
	out_json_string(out, !figure->is_event		     ? aggregate_type_name(figure->kind) :
			     figure->kind == AGGREGATE_COUNT ? "event" :
							       "span");
	json_string(out, "name", figure->name);
	json_string(out, "key", series->key);
	for (const struct statistic *each = figure_statistics(figure); each->name; each++) {
		out_printf(out, ",\"%s\":[", each->name);
		put_value(out, each, figure, series, BEFORE);
		out_char(out, ',');
		put_value(out, each, figure, series, AFTER);
		out_char(out, ']');
	}
	out_string(out, "}\n");
}

static void put_pair(struct out *out, const char *name, const double weights[SIDES])
{
	out_printf(out, ",\"%s\":[%.0f,%.0f]", name, weights[BEFORE], weights[AFTER]);
}

static void put_shares(struct output *output, struct shares *shares)
{
	struct out *out = &output->buffer;

	out_string(out, "{\"type\":\"stacks\"");
	json_string(out, "name", *shares->origin ? shares->origin : NULL);
	put_pair(out, "total", shares->totals);
	out_string(out, "}\n");
	shares_sort_functions(shares, IN_ITSELF);
	for (size_t i = 0; i < limited(output, shares->functions.count); i++) {
		const struct function_share *function = &shares->functions.items[i];

		out_string(out, "{\"type\":\"function\"");
		json_string(out, "name", function->level.name);
		json_bool(out, "kernel", function->level.kind == LEVEL_KERNEL);
		put_pair(out, "self", function->weights[IN_ITSELF]);
		put_pair(out, "total", function->weights[WITH_CALLEES]);
		out_string(out, "}\n");
	}
}

int comparison_json(struct comparison *comparison, struct output *output, struct error *err)
{
	struct out *out = &output->buffer;

	put_run(out, "before", &comparison->runs[BEFORE]);
	put_run(out, "after", &comparison->runs[AFTER]);
	vec_for_each(figure, &comparison->figures.all) {
		put_series(out, figure, &figure->all);
		for (size_t i = 0; i < limited(output, figure->of_keys.count); i++)
			put_series(out, figure, &figure->of_keys.items[i]);
	}
	if (comparison->shares.stacks.count)
		put_shares(output, &comparison->shares);
	return output_flush(&output->view, err);
}
