#include "views/diff/figures.h"

#include "records/payload.h"
#include "views/aggregates/rows.h"

/* As the header's: a histogram has this many bits of cells for each power of two. */
#define FINE_BITS 5

/* Cells with the same place are added up. Places are in the order of values. */
static s128 place_of(const struct aggregate_head *head, const struct aggregate_cell *cell)
{
	const u32 shift = 63 - __builtin_clzll(cell->least | 1 << FINE_BITS) - FINE_BITS;
	const s128 value = cell->negative ? -(s128)cell->least : cell->least;
	const s128 fine = cell->least >> shift << shift;

	if (!aggregate_is_histogram(head->kind))
		return !cell->negative;
	if (head->flags & AGGREGATE_BUCKETS_ONLY)
		return value;
	/* A linear histogram's edge may divide a cell. */
	return MAX(cell->negative ? -(fine + (1ULL << shift) - 1) : fine,
		   bucket_around(head, value).min);
}

static void add_cell(cell_list *cells, const struct aggregate_head *head,
		     const struct aggregate_cell *cell)
{
	const s128 place = place_of(head, cell);
	size_t low = 0, high = cells->count;
	struct aggregate_cell *into;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (place_of(head, &cells->items[middle]) < place)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == cells->count || place_of(head, &cells->items[low]) != place) {
		vec_push(cells, *cell);
		memmove(cells->items + low + 1, cells->items + low,
			(cells->count - 1 - low) * sizeof(*cell));
		cells->items[low] = *cell;
		return;
	}
	into = &cells->items[low];
	into->count += cell->count;
	into->least = MIN(into->least, cell->least);
	into->most = MAX(into->most, cell->most);
	into->sum_high += cell->sum_high + __builtin_add_overflow(into->sum, cell->sum, &into->sum);
}

static struct figure *figure_of(struct figures *figures, const char *name, enum aggregate_kind kind,
				bool is_event)
{
	struct out *key = &figures->text;
	const struct interned *entry;

	key->size = 0;
	out_bytes(key, name, strlen(name) + 1);
	/* The two kinds of histogram have the same numbers. */
	out_char(key, (char)(aggregate_is_histogram(kind) ? AGGREGATE_HIST : kind));
	out_char(key, is_event);
	entry = intern_bytes(&figures->names, key->data, key->size);
	if (entry->index == figures->all.count)
		vec_push(&figures->all,
			 (struct figure){ entry->bytes, unit_of(is_event ? "_ns" : name), kind,
					  .is_event = is_event });
	return &figures->all.items[entry->index];
}

static struct series *series_of(struct figures *figures, struct figure *figure,
				const struct aggregate_rows *rows, u32 row)
{
	struct out *key = &figures->text;
	const struct interned *entry;

	key->size = 0;
	value_text(key, rows->key_schema, aggregate_key(&rows->aggregate, row),
		   rows->aggregate.head.key_size, &rows->context);
	entry = intern_bytes(&figure->keys, key->data, key->size);
	if (entry->index == figure->of_keys.count)
		vec_push(&figure->of_keys, (struct series){ .key = entry->bytes });
	return &figure->of_keys.items[entry->index];
}

static void forget_side(struct figure *figure, enum side side)
{
	figure->all.cells[side].count = 0;
	vec_for_each(series, &figure->of_keys)
		series->cells[side].count = 0;
}

void figures_add_aggregate(struct figures *figures, enum side side, const struct catalog *catalog,
			   const struct moment *moment)
{
	struct aggregate_rows rows;
	const struct aggregate_head *head = &rows.aggregate.head;
	struct figure *figure;
	bool has_keys;

	if (!aggregate_rows_open(&rows, catalog, moment, &(struct view_options){}))
		return;
	figure = figure_of(figures, rows.aggregate.name, head->kind, false);
	if (head->flags & AGGREGATE_CUMULATIVE && head->end != figure->heads[side].end)
		forget_side(figure, side);
	figure->is_in[side] = true;
	figure->heads[side] = *head;
	has_keys = rows.key_schema && !aggregate_has_stacks(&rows.aggregate);
	vec_for_each(row, &rows.shown) {
		const struct distribution distribution = distribution_of(&rows.aggregate, *row);
		struct series *series = has_keys ? series_of(figures, figure, &rows, *row) : NULL;

		for (const struct aggregate_cell *cell = distribution.cells;
		     cell < distribution.cells_end; cell++) {
			add_cell(&figure->all.cells[side], head, cell);
			if (series)
				add_cell(&series->cells[side], head, cell);
		}
	}
	aggregate_rows_close(&rows);
}

static struct figure *figure_of_event(struct figures *figures, enum side side,
				      const struct event *event)
{
	const enum aggregate_kind kind = event_is_span(event) ? AGGREGATE_HIST : AGGREGATE_COUNT;
	struct figure *figure = figure_of(figures, event_short_name(event), kind, true);

	figure->is_in[side] = true;
	figure->heads[side].kind = kind;
	return figure;
}

static bool is_listed(const struct event *event)
{
	return event->kind == EVENT_SCRIPT || event->kind == EVENT_TRACEPOINT ||
	       event->kind == EVENT_BPF_OUTPUT;
}

void figures_add_catalog(struct figures *figures, enum side side, const struct catalog *catalog)
{
	vec_for_each(event, &catalog->events)
		if (is_listed(*event))
			figure_of_event(figures, side, *event);
}

void figures_add_event(struct figures *figures, enum side side, const struct record *record)
{
	struct figure *figure;
	u64 ns = 0;
	u32 subject;

	if (!is_listed(record->event) ||
	    (event_is_span(record->event) && !payload_span(record, &ns, &subject)))
		return;
	figure = figure_of_event(figures, side, record->event);
	add_cell(&figure->all.cells[side], &figure->heads[side],
		 &(struct aggregate_cell){ .count = 1, .least = ns, .most = ns, .sum = ns });
}

struct distribution series_distribution(const struct figure *figure, const struct series *series,
					enum side side)
{
	const struct aggregate_row row = { 0, series->cells[side].count };
	static const struct aggregate_cell none;
	struct distribution distribution = distribution_of(
		&(struct aggregate){ .rows = &row, .cells = series->cells[side].items ?: &none },
		0);

	distribution.head = &figure->heads[side];
	return distribution;
}

const struct statistic *figure_statistics(const struct figure *figure)
{
	static const struct statistic lists[AGGREGATE_KINDS][8] = {
		[AGGREGATE_HIST] = { { "count", .kind = STATISTIC_COUNT },
				     { "mean", .kind = STATISTIC_MEAN },
				     { "p50", STATISTIC_PERCENTILE, 500 },
				     { "p90", STATISTIC_PERCENTILE, 900 },
				     { "p99", STATISTIC_PERCENTILE, 990 },
				     { "p999", STATISTIC_PERCENTILE, 999 },
				     { "max", .kind = STATISTIC_MAX } },
		[AGGREGATE_STATS] = { { "count", .kind = STATISTIC_COUNT },
				      { "sum", .kind = STATISTIC_SUM },
				      { "mean", .kind = STATISTIC_MEAN },
				      { "min", .kind = STATISTIC_MIN },
				      { "max", .kind = STATISTIC_MAX } },
		[AGGREGATE_COUNT] = { { "value", .kind = STATISTIC_COUNT } },
		[AGGREGATE_SUM] = { { "value", .kind = STATISTIC_SUM } },
		[AGGREGATE_MAP] = { { "value", .kind = STATISTIC_SUM } },
		[AGGREGATE_MINIMUM] = { { "value", .kind = STATISTIC_MIN } },
		[AGGREGATE_MAXIMUM] = { { "value", .kind = STATISTIC_MAX } },
		[AGGREGATE_MEAN] = { { "value", .kind = STATISTIC_MEAN } },
	};

	return lists[aggregate_is_histogram(figure->kind) ? AGGREGATE_HIST : figure->kind];
}

bool statistic_of(const struct statistic *statistic, const struct figure *figure,
		  const struct series *series, enum side side, s128 *value)
{
	const struct distribution all = series_distribution(figure, series, side);

	*value = statistic->kind == STATISTIC_COUNT ? all.count : all.sum;
	if (statistic->kind == STATISTIC_COUNT || statistic->kind == STATISTIC_SUM)
		return figure->is_in[side];
	if (!all.count || all.head->flags & AGGREGATE_BUCKETS_ONLY)
		return false;
	*value = statistic->kind == STATISTIC_MEAN ? all.sum / all.count :
		 statistic->kind == STATISTIC_MIN  ? all.min :
		 statistic->kind == STATISTIC_MAX  ? all.max :
						     distribution_percentile(&all,
									     statistic->per_mille);
	return true;
}

static int by_size(const void *left, const void *right)
{
	const struct series *a = left, *b = right;

	return COMPARE(b->size, a->size) ?: strcmp(a->key, b->key);
}

void figures_sort(struct figures *figures)
{
	vec_for_each(figure, &figures->all) {
		vec_for_each(series, &figure->of_keys) {
			s128 value;

			for (enum side side = BEFORE; side < SIDES; side++)
				if (statistic_of(figure_statistics(figure), figure, series, side,
						 &value))
					series->size = MAX(series->size, magnitude_of(value));
		}
		vec_sort(&figure->of_keys, by_size);
	}
}

static void series_free(struct series *series)
{
	vec_free(&series->cells[BEFORE]);
	vec_free(&series->cells[AFTER]);
}

void figures_free(struct figures *figures)
{
	vec_for_each(figure, &figures->all) {
		series_free(&figure->all);
		vec_for_each(series, &figure->of_keys)
			series_free(series);
		vec_free(&figure->of_keys);
		intern_free(&figure->keys);
	}
	vec_free(&figures->all);
	intern_free(&figures->names);
	out_free(&figures->text);
}
