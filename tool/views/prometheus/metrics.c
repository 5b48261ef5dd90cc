#include "views/prometheus/metrics.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/notice_once.h"
#include "views/prometheus/own.h"
#include "views/prometheus/totals.h"

#define PREFIX "bpftrace_"
#define MAX_SERIES_DEFAULT 20000

/* Longer than any scrape interval, so that a key's last value has been seen when it is dropped. */
#define IDLE_KEY_NS (15ULL * 60 * NS_PER_SECOND)

struct metrics {
	const struct catalog *catalog;
	const struct view_options *options;
	VEC(struct totals) aggregates;
	u64 shown_at;
	bool has_news;
};

struct metrics *metrics_create(const struct catalog *catalog, const struct view_options *options)
{
	struct metrics *metrics = NEW(struct metrics);

	metrics->catalog = catalog;
	metrics->options = options;
	return metrics;
}

void metrics_free(struct metrics *metrics)
{
	if (!metrics)
		return;
	vec_for_each(totals, &metrics->aggregates)
		totals_free(totals);
	vec_free(&metrics->aggregates);
	free(metrics);
}

static struct totals *totals_for(struct metrics *metrics, const struct aggregate_rows *rows)
{
	struct totals added;

	vec_for_each(totals, &metrics->aggregates)
		if (totals_continue_with(totals, &rows->aggregate))
			return totals;
	totals_init(&added, rows, metrics->options->max_series ?: MAX_SERIES_DEFAULT);
	vec_push(&metrics->aggregates, added);
	return vec_last(&metrics->aggregates);
}

void metrics_add(struct metrics *metrics, const struct moment *moment)
{
	struct aggregate_rows rows;
	struct totals *totals;
	u64 end;

	if (!aggregate_rows_open(&rows, metrics->catalog, moment, &(struct view_options){}))
		return;
	totals = totals_for(metrics, &rows);
	/* A single document is all that its reader gets, so it drops nothing. */
	end = metrics->options->refresh_ns ? rows.aggregate.head.end : 0;
	totals_add(totals, &rows, end - MIN(end, IDLE_KEY_NS));
	if (totals->overflow_keys)
		notice_once("%s has more than %zu keys, and the rest are added up under "
			    "overflow=\"true\"; --max-series raises the bound",
			    totals->name, totals->most_keys);
	if (rows.shown.count && totals->head.kind == AGGREGATE_MAP && !totals->parts.numbers.count)
		notice_once("%s is no metric: its values hold no amounts", totals->name);
	metrics->has_news = true;
	aggregate_rows_close(&rows);
}

bool metrics_are_due(struct metrics *metrics, u64 now)
{
	/* Snapshots set the pace, but they pause while the queue is full, and losses do not. */
	const u64 longest_ns = metrics->options->refresh_ns << metrics->catalog->has_aggregates;

	if (!metrics->has_news && metrics->shown_at && now < metrics->shown_at + longest_ns)
		return false;
	metrics->has_news = false;
	metrics->shown_at = now;
	return true;
}

/* What a family shows of each total. */
enum figure {
	FIGURE_COUNT,
	FIGURE_SUM,
	FIGURE_MIN,
	FIGURE_MAX,
	FIGURE_NUMBERS, /* plus the number's index */
};

/* `member` follows the aggregate's name: "_min", or a member of a plain map's value. */
static struct family *add_family(struct exposition *exposition, const struct totals *totals,
				 enum metric_type type, const char *member,
				 const struct base_unit *unit)
{
	const char *name = totals->name;
	AUTO(out_free) struct out stem = {}, help = {};
	size_t name_size = strlen(name), member_size = strlen(member);

	if (unit == base_unit_of(member))
		member_size -= strlen(unit->ending);
	if (unit == totals->unit)
		name_size -= strlen(unit->ending);
	out_string(&stem, PREFIX);
	out_snake_case(&stem, name, name_size);
	out_bytes(&stem, member, member_size);
	out_string(&help, "From the aggregate ");
	out_snake_case(&help, name, strlen(name));
	out_char(&help, '.');
	return exposition_add_family(exposition, type, out_text(&stem), unit->name,
				     out_text(&help));
}

static void add_figure(struct exposition *exposition, const struct totals *totals,
		       enum metric_type type, const char *member, u32 figure)
{
	const bool has_own_unit = figure >= FIGURE_NUMBERS && *member;
	const struct base_unit *unit = has_own_unit ? base_unit_of(member) : totals->unit;
	struct family *family = add_family(exposition, totals, type, member, unit);

	if (type == METRIC_HISTOGRAM) {
		family->buckets_only = totals->head.flags & AGGREGATE_BUCKETS_ONLY;
		vec_for_each(bound, &totals->bounds)
			vec_push(&family->bounds, *bound);
	}
	vec_for_each(labels, &totals->labels.entries) {
		const struct total *total = &totals->totals.items[(*labels)->index];
		const s128 figures[] = { total->count, total->sum, total->min, total->max };
		struct series *series;

		if (figure >= FIGURE_NUMBERS + total->numbers.count ||
		    (!total->count && (figure == FIGURE_MIN || figure == FIGURE_MAX)))
			continue;
		series = exposition_add_series(
			exposition, (*labels)->bytes, (*labels)->size,
			figure < FIGURE_NUMBERS ? figures[figure] :
						  total->numbers.items[figure - FIGURE_NUMBERS]);
		series->decimals = unit->decimals;
		series->count = total->count;
		if (type == METRIC_HISTOGRAM)
			series->histogram = histogram_copy(&total->histogram);
	}
}

static void add_aggregate(struct exposition *exposition, const struct totals *totals)
{
	switch (totals->head.kind) {
	case AGGREGATE_HIST:
	case AGGREGATE_LINEAR_HIST:
		add_figure(exposition, totals, METRIC_HISTOGRAM, "", FIGURE_SUM);
		break;
	case AGGREGATE_COUNT:
		add_figure(exposition, totals, METRIC_COUNTER, "", FIGURE_COUNT);
		break;
	case AGGREGATE_SUM: /* rate() would take a counter's fall for a restart */
		add_figure(exposition, totals,
			   totals->has_negatives ? METRIC_GAUGE : METRIC_COUNTER, "", FIGURE_SUM);
		break;
	case AGGREGATE_MINIMUM:
		add_figure(exposition, totals, METRIC_GAUGE, "", FIGURE_MIN);
		break;
	case AGGREGATE_MAXIMUM:
		add_figure(exposition, totals, METRIC_GAUGE, "", FIGURE_MAX);
		break;
	case AGGREGATE_MEAN:
		add_figure(exposition, totals, METRIC_SUMMARY, "", FIGURE_SUM);
		break;
	case AGGREGATE_STATS:
		add_figure(exposition, totals, METRIC_SUMMARY, "", FIGURE_SUM);
		add_figure(exposition, totals, METRIC_GAUGE, "_min", FIGURE_MIN);
		add_figure(exposition, totals, METRIC_GAUGE, "_max", FIGURE_MAX);
		break;
	default:
		break;
	}
	for (u32 i = 0; i < totals->parts.numbers.count; i++)
		add_figure(exposition, totals, METRIC_UNTYPED, totals->parts.numbers.items[i].name,
			   FIGURE_NUMBERS + i);
}

struct exposition *metrics_expose(const struct metrics *metrics, const struct ledger *ledger,
				  const char *source)
{
	struct exposition *exposition = NEW(struct exposition);

	exposition->source = source;
	own_metrics_of_ledger(exposition, ledger);
	own_metrics_of_aggregates(exposition, metrics->catalog, metrics->aggregates.items,
				  metrics->aggregates.count);
	vec_for_each(totals, &metrics->aggregates)
		add_aggregate(exposition, totals);
	exposition->source = NULL;
	return exposition;
}
