#include "cli/display.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/capture.h"
#include "cli/command.h"
#include "views/live/watch.h"
#include "views/slow/report.h"
#include "views/terminal.h"

#define JOIN_FREQUENCY 999

struct display {
	struct view *view; /* NULL if there is only a ledger to keep */
	struct timeline *timeline;
	struct timeline_options options;
};

/* The join needs samples and stacks: set defaults where the user gave no option. */
static void sample_for_join(const struct span_options *spans, struct capture_options *capture)
{
	const bool unsampled = !capture->events.count && !capture->frequency && !capture->period;

	if (unsampled)
		capture->frequency = JOIN_FREQUENCY;
	if (!capture->call_graph && (unsampled || spans->off_cpu || spans->slowest))
		capture->call_graph = CALL_GRAPH_AUTO;
}

void display_wants(const struct display_options *options, struct capture_options *capture)
{
	const struct span_options *spans = &options->timeline.spans;

	capture->wishes.command_lines = columns_include(&options->view.columns, COLUMN_CMDLINE);
	capture->wishes.source_lines = view_shows_source_lines(&options->view);
	capture->wishes.inlined_calls = options->timeline.machine.inlined == INLINED_SHOWN;
	capture->wishes.addresses = columns_include(&options->view.columns, COLUMN_IP);
	capture->wishes.bpf_events = !!(options->view.shown & SHOW_BPF);
	capture->wishes.tasks = !!(options->view.shown & SHOW_TASKS);
	capture->wishes.mappings = !!(options->view.shown & SHOW_MAPPINGS);
	capture->off_cpu |= spans->off_cpu || (spans->slowest && spans->scope == SCOPE_THREAD);
	capture->wishes.bare_switches = !capture->off_cpu && (options->view.shown & SHOW_SWITCHES);
	capture->off_cpu |= capture->wishes.bare_switches;
	if (spans->during || spans->off_cpu)
		sample_for_join(spans, capture);
}

/* The columns that the view can add or drop, given what there is to show. */
static u32 columns_to_choose(const struct view_traits *view, const struct stream_contents *contents,
			     bool shows_records)
{
	const u32 present = contents->events || shows_records ? ~0U :
			    contents->stacks		      ? FRAME_COLUMNS | COLUMN_SRCLINE :
								0;

	return view->columns & present;
}

static int check_columns(const struct view_options *options, const struct view_traits *view,
			 const struct stream_contents *contents, struct error *err)
{
	const u32 chosen = columns_to_choose(view, contents, options->shown);
	const char *idle = columns_name_outside(&options->columns, chosen, view->fixed_columns);
	AUTO(out_free) struct out names = {};

	if (!idle)
		return 0;
	fail_usage(err, "--fields would have no effect on '%s': %s", idle,
		   view->columns == ~0U ? "only aggregates are printed" :
					  "this format has no such choice");
	columns_list(&names, chosen);
	if (!chosen)
		return error_hint(err, "it chooses the columns of events and samples, in text");
	return error_hint(err, "the fields to choose from here are %s", out_text(&names));
}

int display_check_options(const struct display_options *options, const struct premises *premises,
			  const struct stream_contents *contents, struct error *err)
{
	const struct view_options *chosen = &options->view;
	const struct view_traits *view = view_traits(chosen);
	const bool listens = *options->listen.address.host;
	const bool only_serves = listens && !options->listen.prints_too;
	const bool shows_times = contents->events || contents->intervals || chosen->shown ||
				 view->times == TIMES_EVERYWHERE;
	/* --wakers cuts waits into parts, and a trace would draw a wake-up at the end of each. */
	const bool takes_wakers =
		listens ? !view->keys || !view_is_document(chosen) : !view->keys && !view->metrics;
	const u32 unmet = PREMISE_IF(!contents->aggregates, WITH_AGGREGATES) |
			  PREMISE_IF(!contents->stacks || chosen->hide_call_graph, WITH_STACKS) |
			  PREMISE_IF(!contents->events && !chosen->shown, WITH_TASK_EVENTS) |
			  PREMISE_IF(!shows_times, WITH_TIMES) |
			  PREMISE_IF(!contents->cpus, WITH_CPUS) |
			  PREMISE_IF(!contents->switches, WITH_SWITCHES) |
			  PREMISE_IF(!view->metrics && !listens, WITH_METRICS) |
			  PREMISE_IF(!view->keys || only_serves, FORMAT_WITH_KEYS) |
			  PREMISE_IF(!takes_wakers, FORMAT_WITH_SUMS) |
			  PREMISE_IF(view->times == TIMES_NOWHERE, FORMAT_WITH_TIMES) |
			  PREMISE_IF(!(view->records & SHOW_BPF), FORMAT_WITH_LOADS) |
			  PREMISE_IF(!(view->records & SHOW_TASKS), FORMAT_WITH_RECORDS);

	return premises_check(premises, unmet, err) ?: check_columns(chosen, view, contents, err);
}

static struct view *create_views(const struct catalog *catalog,
				 const struct display_options *options, struct error *err)
{
	struct view *last = view_create(catalog, &options->view, &options->timeline.spans, err);
	struct view *shown = last && options->watch ? watch_create(last) : last;
	struct view *served;

	if (!shown || !*options->listen.address.host)
		return shown;
	served = publisher_create(shown, output_of(last), &options->listen, err);
	if (!served)
		shown->free(shown);
	return served;
}

struct display *display_create(const struct catalog *catalog, const struct display_options *options,
			       struct error *err)
{
	struct display *display = NEW(struct display);

	if (options) {
		display->options = options->timeline;
		/* For the stacks that are no sample's: those of aggregates and of --slowest. */
		if (options->view.hide_call_graph)
			display->options.machine.max_stack = 1;
		display->view = create_views(catalog, options, err);
	}
	if (display->view || !options)
		display->timeline = timeline_create(catalog, &display->options, display->view, err);
	if (display->timeline)
		return display;
	display_free(display);
	return NULL;
}

struct record_sink *display_sink(struct display *display)
{
	return timeline_sink(display->timeline);
}

struct ledger *display_ledger(struct display *display)
{
	return timeline_ledger(display->timeline);
}

void display_report(const struct display *display)
{
	const struct slowest *slowest = timeline_slowest(display->timeline);
	struct out text = {};

	/* A flame graph or trace cannot hold the report of --slowest, so it goes here. */
	if (slowest && !display->view->slowest) {
		slow_report_text(&text, slowest, false, terminal_width(STDERR_FILENO));
		out_char(&text, '\n');
	}
	ledger_describe(&text, timeline_ledger(display->timeline));
	report_text(out_text(&text));
	out_free(&text);
}

void display_free(struct display *display)
{
	if (!display)
		return;
	timeline_free(display->timeline);
	if (display->view)
		display->view->free(display->view);
	free(display);
}
