#include "views/diff/diff.h"

#include "base/alloc.h"
#include "views/diff/comparison.h"

static const struct diff_format {
	struct view_type type;
	int (*write)(struct comparison *comparison, struct output *output, struct error *err);
	bool has_only_stacks;
} formats[] = {
	{ { "text", sizeof(struct output), .adapts_to_terminal = true }, comparison_text, false },
	{ { "json", .size = sizeof(struct output) }, comparison_json, false },
	{ { "folded", .size = sizeof(struct output) }, comparison_folded, true },
	{ { "flamegraph", .size = sizeof(struct output) }, comparison_flamegraph, true },
};

struct reading {
	struct view view;
	struct comparison *comparison;
	enum side side;
	const struct catalog *catalog; /* gone once the recording is read */
	char *counted;		       /* the event whose samples `profile` has added up, or NULL */
	struct view *stacks;	       /* a struct profile, or NULL */
	u64 rates;		       /* a hash of those of its sampled events */
};

struct diff {
	const struct diff_options *options;
	const struct diff_format *format;
	struct view *output;
	struct reading readings[SIDES];
	struct comparison comparison;
};

static struct reading *reading_of(struct view *view)
{
	return container_of(view, struct reading, view);
}

static void cover(const struct reading *reading, u64 start, u64 end)
{
	struct compared_run *run = &reading->comparison->runs[reading->side];

	run->first_time = run->last_time ? MIN(run->first_time, start) : start;
	run->last_time = MAX(run->last_time, end);
}

static void take_sample(struct view *view, const struct moment *moment)
{
	const struct reading *reading = reading_of(view);

	cover(reading, moment->record->time, moment->record->time);
	figures_add_event(&reading->comparison->figures, reading->side, moment->record);
	if (reading->stacks)
		counter_sample(reading->stacks, moment);
}

static void take_slice(struct view *view, const struct moment *moment,
		       const struct state_slice *slice)
{
	const struct reading *reading = reading_of(view);
	const u64 end = moment->record->time;

	cover(reading, end - MIN(slice->ns, end), end);
	if (reading->stacks)
		counter_slice(reading->stacks, moment, slice);
}

static void take_aggregate(struct view *view, const struct moment *moment)
{
	const struct reading *reading = reading_of(view);
	struct aggregate aggregate;

	if (aggregate_decode(moment->record, &aggregate))
		cover(reading, aggregate.head.start, aggregate.head.end);
	figures_add_aggregate(&reading->comparison->figures, reading->side, reading->catalog,
			      moment);
	if (reading->stacks)
		counter_aggregate(reading->stacks, moment);
}

static int flush_nothing(struct view *view, struct error *err)
{
	(void)view;
	(void)err;
	return 0;
}

static void note_rate(struct reading *reading, const struct event *event)
{
	reading->rates = reading->rates * 31 + 2 * event->attr.sample_period + event->attr.freq;
}

static int finish_reading(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct reading *reading = reading_of(view);
	struct compared_run *run = &reading->comparison->runs[reading->side];

	(void)err;
	figures_add_catalog(&reading->comparison->figures, reading->side, reading->catalog);
	ledger_describe(&run->summary, ledger);
	run->summary.size = strcspn(out_text(&run->summary), "\n");
	describe_gaps(&run->gaps, ledger);
	vec_for_each(event, &reading->catalog->events)
		if ((*event)->kind == EVENT_SAMPLED)
			note_rate(reading, *event);
	if (reading->catalog->counted.name) {
		note_rate(reading, &reading->catalog->counted);
		reading->counted = xstrdup(reading->catalog->counted.name);
	}
	if (reading->stacks)
		profile_sort(profile_of(reading->stacks));
	return 0;
}

/* Events that have no stacks are only counted. */
static bool has_stacks(const struct catalog *catalog)
{
	vec_for_each(event, &catalog->events)
		if ((*event)->kind == EVENT_SAMPLED ||
		    (*event)->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
			return true;
	return catalog->has_stack_aggregates || catalog->piped;
}

struct view *diff_view(struct diff *diff, enum side side, const char *name,
		       const struct catalog *catalog)
{
	static const struct view_type stacks_type = PROFILE_VIEW("diff", NULL, false);
	static const struct view_options in_memory = { .in_memory = true };
	struct reading *reading = &diff->readings[side];
	struct error nothing_to_count;

	*reading = (struct reading){
		.view = { .sample = take_sample,
			  .slice = take_slice,
			  .aggregate = take_aggregate,
			  .flush = flush_nothing,
			  .finish = finish_reading },
		.comparison = &diff->comparison,
		.side = side,
		.catalog = catalog,
	};
	if (has_stacks(catalog))
		reading->stacks = output_create(&stacks_type, catalog, &in_memory,
						&diff->options->timeline.spans, &nothing_to_count);
	diff->comparison.runs[side].name = name;
	return &reading->view;
}

static const struct diff_format *find_format(const char *name, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!name || !strcmp(name, formats[i].type.name))
			return &formats[i];
	fail_usage(err, "diff has no format '%s'", name);
	error_hint(err, "its formats are text, json, folded and flamegraph");
	return NULL;
}

struct diff *diff_create(const struct diff_options *options, struct error *err)
{
	static const struct catalog no_catalog;
	const struct diff_format *format = find_format(options->view.name, err);
	struct view *output;
	struct diff *diff;

	if (!format)
		return NULL;
	if (format->has_only_stacks && options->view.top) {
		fail_usage(err, "--top would have no effect: this format has every stack");
		error_hint(err, "use --format text or json");
		return NULL;
	}
	output = output_create(&format->type, &no_catalog, &options->view, &options->timeline.spans,
			       err);
	if (!output)
		return NULL;
	diff = NEW(struct diff);
	*diff = (struct diff){ options, format, .output = output };
	return diff;
}

int diff_write(struct diff *diff, struct error *err)
{
	struct comparison *comparison = &diff->comparison;
	const struct profile *profiles[SIDES];

	for (enum side side = BEFORE; side < SIDES; side++)
		profiles[side] = diff->readings[side].stacks ?
					 profile_of(diff->readings[side].stacks) :
					 NULL;
	if (shares_compare(&comparison->shares, profiles, diff->options->origin, err)) {
		if (diff->format->has_only_stacks || diff->options->origin ||
		    !comparison->figures.all.count)
			return -1;
		if (profiles[BEFORE] || profiles[AFTER])
			notice("no functions are compared: %s", err->message);
	} else if (diff->readings[AFTER].counted) {
		comparison->shares.origin = diff->readings[AFTER].counted;
		comparison->shares.is_sampled = true;
	}
	if (comparison->shares.is_sampled &&
	    diff->readings[BEFORE].rates != diff->readings[AFTER].rates)
		notice("the recordings were sampled at different rates: compare shares, and not "
		       "counts");
	figures_sort(&comparison->figures);
	return diff->format->write(comparison, output_of(diff->output), err);
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	for (enum side side = BEFORE; side < SIDES; side++) {
		if (diff->readings[side].stacks)
			diff->readings[side].stacks->free(diff->readings[side].stacks);
		free(diff->readings[side].counted);
		out_free(&diff->comparison.runs[side].summary);
		out_free(&diff->comparison.runs[side].gaps);
	}
	figures_free(&diff->comparison.figures);
	shares_free(&diff->comparison.shares);
	diff->output->free(diff->output);
	free(diff);
}
