#include "cli/display.h"

#include "base/alloc.h"
#include "capture/capture.h"
#include "cli/command.h"
#include "views/slow_report.h"

#define JOIN_FREQUENCY 999

struct display {
	struct view *view; /* NULL if there is only a ledger to keep */
	struct timeline *timeline;
};

/* The join needs samples and stacks: set defaults where the user gave no option. */
static void sample_for_join(const struct span_options *spans, struct capture_options *capture)
{
	const bool unsampled = !capture->events.count && !capture->frequency && !capture->period;

	if (unsampled)
		capture->frequency = JOIN_FREQUENCY;
	if (!capture->call_graph && (unsampled || spans->off_cpu || spans->slowest))
		capture->call_graph = CALL_GRAPH_FP;
}

void display_wants(const struct display_options *options, struct capture_options *capture)
{
	const struct span_options *spans = &options->timeline.spans;

	capture->wishes.command_lines = columns_include(&options->view.columns, COLUMN_CMDLINE);
	capture->wishes.source_lines = columns_include(&options->view.columns, COLUMN_SRCLINE);
	capture->wishes.inlined_calls = options->timeline.machine.inlined == INLINED_SHOWN;
	capture->wishes.addresses = columns_include(&options->view.columns, COLUMN_IP);
	capture->wishes.bpf_events = !!(options->view.shown & SHOW_BPF);
	capture->off_cpu |= spans->off_cpu || (spans->slowest && spans->scope == SCOPE_THREAD) ||
			    (options->view.shown & SHOW_SWITCHES);
	if (spans->during || spans->off_cpu)
		sample_for_join(spans, capture);
}

struct display *display_create(const struct catalog *catalog, const struct display_options *options,
			       struct error *err)
{
	struct display *display = NEW(struct display);

	if (options)
		display->view = view_create(catalog, &options->view, &options->timeline.spans, err);
	if (display->view || !options)
		display->timeline = timeline_create(catalog, options ? &options->timeline : NULL,
						    display->view, err);
	if (display->timeline)
		return display;
	display_free(display);
	return NULL;
}

struct record_sink *display_sink(struct display *display)
{
	return timeline_sink(display->timeline);
}

void display_report(const struct display *display)
{
	const struct slowest *slowest = timeline_slowest(display->timeline);
	struct out text = {};

	/* A flame graph or trace cannot hold the report of --slowest, so it goes here. */
	if (slowest && !display->view->slowest) {
		slow_report_text(&text, slowest, false);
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
