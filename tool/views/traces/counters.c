#include "views/traces/counters.h"

#include "base/text/notice_once.h"
#include "views/aggregates/rows.h"
#include "views/aggregates/unit.h"

/* The key whose numbers are being drawn. counters->name has its name. */
struct drawing {
	struct counters *counters;
	struct packets *packets;
	const struct aggregate *aggregate;
};

static void put_value(struct packets *packets, const struct graph *graph, u64 time, double value)
{
	Perfetto__Event event = event_on(graph->track, PERFETTO__EVENT__TYPE__COUNTER);

	SET(event, value, value);
	packets_put_event(packets, &event, time);
}

static void set_unit(Perfetto__Counter *counter, const char *unit)
{
	if (!strcmp(unit, "count"))
		SET(*counter, unit, PERFETTO__COUNTER__UNIT__COUNT);
	else if (!strcmp(unit, "nanoseconds"))
		SET(*counter, unit, PERFETTO__COUNTER__UNIT__NANOSECONDS);
	else if (!strcmp(unit, "bytes"))
		SET(*counter, unit, PERFETTO__COUNTER__UNIT__BYTES);
	else
		counter->other_unit = (char *)unit;
}

/* NULL if there is no room for another. */
static struct graph *find_graph(const struct drawing *drawing, const char *unit)
{
	struct counters *counters = drawing->counters;
	struct out *name = &counters->name;
	const struct interned *known = intern_find(&counters->names, name->data, name->size);
	Perfetto__Counter counter = PERFETTO__COUNTER__INIT;
	Perfetto__Track track = PERFETTO__TRACK__INIT;

	if (known)
		return &counters->graphs.items[known->index];
	if (counters->graphs.count == COUNTERS_MAX) {
		notice_once("the trace has %d counters: further keys are only in the marks of "
			    "their aggregates; --top keeps the largest",
			    COUNTERS_MAX);
		return NULL;
	}
	track.name = intern_bytes(&counters->names, name->data, name->size)->bytes;
	track.counter = &counter;
	set_unit(&counter, unit);
	vec_push(&counters->graphs,
		 (struct graph){ .track = packets_put_track(drawing->packets, &track) });
	return vec_last(&counters->graphs);
}

/* A value holds through its interval, and is 0 where its key has none. A total is as of the end. */
static void draw(const struct drawing *drawing, const char *what, bool is_count, double value)
{
	const struct aggregate_head *head = &drawing->aggregate->head;
	struct out *name = &drawing->counters->name;
	const size_t size = name->size;
	struct graph *graph;

	out_string(name, what);
	graph = find_graph(drawing, is_count ? "count" : unit_of(drawing->aggregate->name)->name);
	name->size = size;
	if (!graph)
		return;
	if (head->flags & AGGREGATE_CUMULATIVE) {
		put_value(drawing->packets, graph, head->end, value);
		return;
	}
	if (graph->until && graph->until < head->start)
		put_value(drawing->packets, graph, graph->until, 0);
	put_value(drawing->packets, graph, head->start, value);
	graph->until = head->end;
}

static void draw_key(const struct drawing *drawing, const struct distribution *values)
{
	const enum aggregate_kind kind = values->head->kind;
	const bool has_values = values->count && !(values->head->flags & AGGREGATE_BUCKETS_ONLY);
	const double mean = (double)values->sum / (double)MAX(values->count, 1);

	if (kind == AGGREGATE_COUNT) {
		draw(drawing, "", true, (double)values->count);
	} else if (kind == AGGREGATE_SUM || kind == AGGREGATE_MAP) {
		draw(drawing, "", false, (double)values->sum);
	} else if (kind == AGGREGATE_STATS || aggregate_is_histogram(kind)) {
		draw(drawing, " count", true, (double)values->count);
		if (has_values && kind == AGGREGATE_STATS)
			draw(drawing, " mean", false, mean);
		if (has_values && kind != AGGREGATE_STATS) {
			draw(drawing, " p50", false, (double)distribution_percentile(values, 500));
			draw(drawing, " p99", false, (double)distribution_percentile(values, 990));
		}
		if (has_values)
			draw(drawing, " max", false, (double)values->max);
	} else if (has_values) {
		draw(drawing, "", false,
		     kind == AGGREGATE_MEAN    ? mean :
		     kind == AGGREGATE_MINIMUM ? (double)values->min :
						 (double)values->max);
	}
}

void counters_add(struct counters *counters, struct packets *packets, const struct output *output,
		  const struct moment *moment)
{
	struct aggregate_rows rows;
	const struct drawing drawing = { counters, packets, &rows.aggregate };
	struct out *name = &counters->name;

	/* A stack is no name for a graph. */
	if (!aggregate_decode(moment->record, &rows.aggregate) ||
	    aggregate_has_stacks(&rows.aggregate) ||
	    !aggregate_rows_open(&rows, output->catalog, moment, output->options))
		return;
	vec_for_each(row, &rows.shown) {
		const struct distribution distribution = distribution_of(&rows.aggregate, *row);

		name->size = 0;
		escape_name(name, rows.aggregate.name);
		if (rows.key_schema) {
			out_char(name, '[');
			value_text(name, rows.key_schema, aggregate_key(&rows.aggregate, *row),
				   rows.aggregate.head.key_size, &rows.context);
			out_char(name, ']');
		}
		draw_key(&drawing, &distribution);
	}
	aggregate_rows_close(&rows);
}

void counters_finish(struct counters *counters, struct packets *packets)
{
	vec_for_each(graph, &counters->graphs)
		if (graph->until)
			put_value(packets, graph, graph->until, 0);
}

void counters_free(struct counters *counters)
{
	intern_free(&counters->names);
	vec_free(&counters->graphs);
	out_free(&counters->name);
}
