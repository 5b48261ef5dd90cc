/* A comparison as tables, with a column for each recording. */
#include <math.h>

#include "base/text/units.h"
#include "views/diff/comparison.h"
#include "views/terminal.h"

#define DEFAULT_TOP 10
#define LABEL_WIDTH 22
#define VALUE_WIDTH 11
#define BAR_WIDTH 16

/* A change of share that would print as 0, in points. */
#define NO_CHANGE 0.05

static size_t top_of(const struct output *output)
{
	return output->options->top ?: DEFAULT_TOP;
}

static void put_run(struct output *output, const char *label, const struct compared_run *run)
{
	struct out *out = &output->buffer;

	out_string(out, label);
	escape_name(out, run->name);
	out_string(out, ", ");
	out_duration(out, run->last_time - run->first_time);
	out_string(out, ": ");
	escape_text(out, run->summary.data, run->summary.size);
	out_char(out, '\n');
	if (!run->gaps.size)
		return;
	out_repeat(out, ' ', strlen(label));
	output_colour(output, out, COLOUR_LOSS);
	escape_text(out, run->gaps.data, run->gaps.size);
	output_colour(output, out, COLOUR_END);
	out_char(out, '\n');
}

/* Pads the label that starts at `start`. A long one gets a line of its own. */
static void end_label(struct out *out, size_t start)
{
	if (out->size - start > LABEL_WIDTH) {
		out_char(out, '\n');
		start = out->size;
	}
	out_align_left(out, start, LABEL_WIDTH);
}

static void put_name(struct out *out, const struct figure *figure, const struct series *series)
{
	escape_name(out, figure->name);
	if (series->key)
		out_printf(out, "[%s]", series->key);
	else if (figure->of_keys.count)
		out_string(out, ", all keys");
	else if (figure->is_event)
		out_string(out, figure->kind == AGGREGATE_COUNT ? " events" : " spans");
}

/* Returns NAN if that side has no such number. */
static double put_value(struct out *out, const struct statistic *statistic,
			const struct figure *figure, const struct series *series, enum side side)
{
	const struct distribution all = series_distribution(figure, series, side);
	s128 value;

	if (!statistic_of(statistic, figure, series, side, &value)) {
		out_char(out, '-');
		return NAN;
	}
	if (statistic->kind == STATISTIC_MEAN) {
		out_mean_amount(out, figure->unit, &all);
		return (double)all.sum / (double)all.count;
	}
	out_amount(out, statistic->kind == STATISTIC_COUNT ? unit_of("") : figure->unit, value);
	return (double)value;
}

static void put_values(struct out *out, const struct statistic *statistic,
		       const struct figure *figure, const struct series *series)
{
	double values[SIDES], change;

	for (enum side side = BEFORE; side < SIDES; side++) {
		size_t start;

		out_char(out, ' ');
		start = out->size;
		values[side] = put_value(out, statistic, figure, series, side);
		out_align_right(out, start, VALUE_WIDTH - 1);
	}
	change = 100 * (values[AFTER] - values[BEFORE]) / fabs(values[BEFORE]);
	if (isfinite(change))
		out_printf(out, " %+*.*f%%", VALUE_WIDTH - 2, fabs(change) < 1000, change);
	out_char(out, '\n');
}

static void put_bar(struct out *out, u64 count, double share)
{
	/* The tail is what people look for, so a single hit must show. */
	const size_t length = MAX((size_t)(share * BAR_WIDTH), count > 0);

	out_printf(out, " %*llu |", VALUE_WIDTH - 3, count);
	out_repeat(out, '@', MIN(length, BAR_WIDTH));
	out_repeat(out, ' ', BAR_WIDTH - MIN(length, BAR_WIDTH));
	out_char(out, '|');
}

/* Takes the lowest bucket that either side has left, with the count of each. */
static bool take_buckets(struct distribution rest[SIDES], struct bucket *bucket, u64 counts[SIDES])
{
	struct distribution ahead[SIDES] = { rest[BEFORE], rest[AFTER] };
	struct bucket next[SIDES];
	const bool has[SIDES] = { distribution_take_bucket(&ahead[BEFORE], &next[BEFORE]),
				  distribution_take_bucket(&ahead[AFTER], &next[AFTER]) };

	if (!has[BEFORE] && !has[AFTER])
		return false;
	*bucket = next[!has[BEFORE] || (has[AFTER] && next[AFTER].min < next[BEFORE].min)];
	for (enum side side = BEFORE; side < SIDES; side++) {
		const bool is_taken = has[side] && next[side].min == bucket->min;

		counts[side] = is_taken ? next[side].count : 0;
		if (is_taken)
			rest[side] = ahead[side];
	}
	return true;
}

static bool have_same_buckets(const struct aggregate_head *a, const struct aggregate_head *b)
{
	return a->kind == b->kind && a->low == b->low && a->high == b->high && a->step == b->step &&
	       !((a->flags ^ b->flags) & AGGREGATE_BUCKETS_ONLY);
}

/* Both sides' bars have one scale, of shares. */
static void put_bars(struct out *out, const struct figure *figure, const struct series *series)
{
	const struct distribution all[SIDES] = { series_distribution(figure, series, BEFORE),
						 series_distribution(figure, series, AFTER) };
	const struct aggregate_head *head = all[figure->is_in[AFTER]].head;
	struct distribution rest[SIDES];
	struct bucket bucket;
	s128 next = NO_UPPER_BOUND;
	double most = 0;
	u64 counts[SIDES];

	if (figure->is_in[BEFORE] && !have_same_buckets(all[BEFORE].head, head))
		return;
	for (memcpy(rest, all, sizeof(rest)); take_buckets(rest, &bucket, counts);)
		for (enum side side = BEFORE; side < SIDES; side++)
			most = MAX(most, (double)counts[side] / (double)MAX(all[side].count, 1));
	for (memcpy(rest, all, sizeof(rest)); most && take_buckets(rest, &bucket, counts);) {
		size_t start;

		if (next < bucket.min)
			out_string(out, "  ...\n");
		next = bucket.max + 1;
		start = out->size;
		out_string(out, "  ");
		out_bucket(out, figure->unit, head, &bucket);
		end_label(out, start);
		for (enum side side = BEFORE; side < SIDES; side++)
			put_bar(out, counts[side],
				(double)counts[side] / (double)MAX(all[side].count, 1) / most);
		out_char(out, '\n');
	}
}

static void put_heading(struct output *output, const struct figure *figure,
			const struct series *series)
{
	struct out *out = &output->buffer;
	size_t start;

	out_char(out, '\n');
	output_colour(output, out, COLOUR_STRONG);
	start = out->size;
	if (figure)
		put_name(out, figure, series);
	end_label(out, start);
	out_printf(out, "%*s%*s%*s", VALUE_WIDTH, "before", VALUE_WIDTH, "after", VALUE_WIDTH,
		   "change");
	output_colour(output, out, COLOUR_END);
	out_char(out, '\n');
}

static bool has_one_number(const struct figure *figure)
{
	return !figure_statistics(figure)[1].name;
}

static bool is_empty(const struct figure *figure, const struct series *series)
{
	return !series_distribution(figure, series, BEFORE).count &&
	       !series_distribution(figure, series, AFTER).count;
}

static void put_series(struct output *output, const struct figure *figure,
		       const struct series *series)
{
	const struct statistic *statistic = figure_statistics(figure);
	struct out *out = &output->buffer;
	const size_t start = out->size;

	if (has_one_number(figure)) {
		put_name(out, figure, series);
		end_label(out, start);
		put_values(out, statistic, figure, series);
		return;
	}
	put_heading(output, figure, series);
	for (; statistic->name; statistic++) {
		if (statistic->kind != STATISTIC_COUNT && figure->heads[BEFORE].flags &
								  figure->heads[AFTER].flags &
								  AGGREGATE_BUCKETS_ONLY)
			continue;
		out_printf(out, "  %-*s", LABEL_WIDTH - 2, statistic->name);
		put_values(out, statistic, figure, series);
		if (is_empty(figure, series))
			return;
	}
	if (aggregate_is_histogram(figure->kind))
		put_bars(out, figure, series);
}

static void put_figure(struct output *output, const struct figure *figure)
{
	const size_t keys = figure->of_keys.count, shown = MIN(keys, top_of(output));

	if (keys != 1)
		put_series(output, figure, &figure->all);
	for (size_t i = 0; i < shown; i++)
		put_series(output, figure, &figure->of_keys.items[i]);
	if (shown < keys)
		out_printf(&output->buffer, "(%zu of %zu keys)\n", shown, keys);
}

static void put_figures(struct output *output, const struct figures *figures)
{
	bool has_heading = false;

	vec_for_each(figure, &figures->all)
		if (!has_one_number(figure))
			put_figure(output, figure);
	vec_for_each(figure, &figures->all) {
		if (!has_one_number(figure))
			continue;
		if (!has_heading)
			put_heading(output, NULL, NULL);
		has_heading = true;
		put_figure(output, figure);
	}
}

static void put_weights(struct out *out, const struct shares *shares, const double weights[SIDES])
{
	for (enum side side = BEFORE; side < SIDES; side++) {
		size_t start;

		out_printf(out, " %5.1f%% ", share_of(shares, weights, side));
		start = out->size;
		out_weight(out, (struct weight_unit){ .unit = shares->unit.unit }, weights[side]);
		out_align_right(out, start, 7);
	}
}

/* Returns whether the change is marked as noise. */
static bool put_function(struct output *output, const struct shares *shares,
			 const struct function_share *function, enum reach reach)
{
	const double *weights = function->weights[reach];
	const bool is_noise = share_change_is_noise(shares, weights);
	const enum level_kind kind = function->level.kind;
	struct out *out = &output->buffer;

	output_colour(output, out, is_noise ? COLOUR_FAINT : "");
	put_weights(out, shares, weights);
	out_printf(out, " %+7.1f%c ", share_change(shares, weights), is_noise ? '~' : ' ');
	escape_text(out, function->level.name, function->level.size);
	out_string(out, kind == LEVEL_KERNEL ? " [k]" : "");
	output_colour(output, out, is_noise ? COLOUR_END : "");
	out_char(out, '\n');
	return is_noise;
}

/* Returns whether it has marked any as noise. */
static bool put_functions(struct output *output, struct shares *shares, enum reach reach)
{
	struct out *out = &output->buffer;
	size_t shown = 0;
	bool has_noise = false;

	out_char(out, '\n');
	output_colour(output, out, COLOUR_STRONG);
	out_printf(out, "%15s%15s%8s  %s", "before", "after", "points",
		   reach == IN_ITSELF ? "in the function itself" : "with all that it calls");
	output_colour(output, out, COLOUR_END);
	out_char(out, '\n');
	shares_sort_functions(shares, reach);
	vec_for_each(function, &shares->functions) {
		if (function->rank < NO_CHANGE || shown == top_of(output))
			break;
		/* A chain of calls with no branch would fill the table with one change. */
		if (reach == WITH_CALLEES && shown && function->stacks == function[-1].stacks)
			continue;
		has_noise |= put_function(output, shares, function, reach);
		shown++;
	}
	if (!shown)
		out_string(out, "No share moved.\n");
	return has_noise;
}

static void put_shares(struct output *output, struct shares *shares)
{
	struct out *out = &output->buffer;
	bool has_noise;

	out_string(out, "\nShares of ");
	out_weight(out, shares->unit, shares->totals[BEFORE]);
	out_string(out, " before, and of ");
	out_weight(out, shares->unit, shares->totals[AFTER]);
	out_printf(out, " after (%+.1f%%)",
		   100 * (shares->totals[AFTER] / shares->totals[BEFORE] - 1));
	if (*shares->origin) {
		out_string(out, ", of ");
		escape_name(out, shares->origin);
	}
	out_char(out, '\n');
	has_noise = put_functions(output, shares, IN_ITSELF);
	has_noise |= put_functions(output, shares, WITH_CALLEES);
	if (has_noise)
		out_string(out, "\n~ With so few samples, this may be chance.\n");
}

int comparison_text(struct comparison *comparison, struct output *output, struct error *err)
{
	put_run(output, "before: ", &comparison->runs[BEFORE]);
	put_run(output, "after:  ", &comparison->runs[AFTER]);
	put_figures(output, &comparison->figures);
	if (comparison->shares.stacks.count)
		put_shares(output, &comparison->shares);
	return output_flush(&output->view, err);
}
