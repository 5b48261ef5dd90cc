#include "views/live/watch.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/date.h"
#include "base/text/units.h"
#include "records/stream/aggregate.h"
#include "views/aggregates/aggregate.h"
#include "views/live/functions.h"
#include "views/live/relay.h"
#include "views/live/screen.h"
#include "views/output.h"
#include "views/terminal.h"

#define CURSOR_HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"

/* More than any terminal has, so that one which grows can be filled at once. */
#define KEPT_LINES 256

/* Below the last screen: else a notice, the summary and the prompt would push its top out. */
#define CLOSING_ROWS 3

struct interval {
	u64 start, end;
	panel_list panels; /* one for each aggregate */
};

struct watch {
	struct relay relay;
	struct output *text;
	struct interval shown, coming;
	struct out log;		    /* the text view's last lines */
	struct out report;	    /* of --slowest, which goes below the last screen */
	struct terminal_size drawn; /* 0 before the first drawing */
	bool has_news, has_ended;
};

static struct watch *watch_of(struct view *view)
{
	return container_of(view, struct watch, relay.view);
}

static void show_coming(struct watch *watch)
{
	if (!watch->coming.panels.count)
		return;
	panels_free(&watch->shown.panels);
	watch->shown = watch->coming;
	watch->coming = (struct interval){};
	watch->has_news = true;
}

static void watch_aggregate(struct view *view, const struct moment *moment)
{
	struct watch *watch = watch_of(view);
	const struct catalog *catalog = watch->text->catalog;
	const u32 width = terminal_size(watch->text->fd).columns;
	struct view_options options = *watch->text->options;
	struct aggregate aggregate;
	struct panel panel = {};

	if (!aggregate_decode(moment->record, &aggregate))
		return;
	if (aggregate.head.end != watch->coming.end)
		show_coming(watch);
	watch->coming.end = aggregate.head.end;
	/* A plain map's starts with the run. */
	watch->coming.start = MAX(watch->coming.start, aggregate.head.start);

	options.top = options.top ?: KEPT_LINES;
	options.hide_interval = true;
	if (busiest_functions(&panel.text, catalog, moment, options.top, width))
		panel.cut = CUT_END;
	else
		aggregate_text(&panel.text, catalog, moment, &options, width);
	options.hide_bars = true;
	if (!panel.cut && aggregate_is_histogram(aggregate.head.kind) &&
	    aggregate.head.row_count > 1)
		aggregate_text(&panel.brief, catalog, moment, &options, width);
	vec_push(&watch->coming.panels, panel);
}

static int keep_lines(struct view *view, struct error *err)
{
	struct watch *watch = watch_of(view);
	struct out *lines = &watch->text->buffer;

	(void)err;
	if (!lines->size)
		return 0;
	out_bytes(&watch->log, lines->data, lines->size);
	lines->size = 0;
	keep_last_lines(&watch->log, KEPT_LINES);
	return 0;
}

static void put_heading(struct out *out, const struct watch *watch, const struct ledger *ledger)
{
	const struct interval *shown = &watch->shown;
	AUTO(out_free) struct out totals = {};

	output_colour(watch->text, out, COLOUR_STRONG);
	if (shown->end) {
		out_local_time(out, catalog_wall_ns(watch->text->catalog, shown->end));
		out_string(out, ", the last ");
		out_duration(out, shown->end - shown->start);
	} else {
		out_string(out, "Gathering the first interval");
	}
	output_colour(watch->text, out, COLOUR_END);
	out_char(out, '\n');
	ledger_describe(&totals, ledger);
	out_string(out, "So far: ");
	escape_lines(out, totals.data, totals.size);
	out_char(out, '\n');
}

static void lay_out(struct out *out, const struct watch *watch, const struct ledger *ledger,
		    struct terminal_size size)
{
	/* Before the end, the cursor rests on the last row. */
	const u32 free_rows = watch->has_ended && size.rows > CLOSING_ROWS ? CLOSING_ROWS : 1;
	AUTO(out_free) struct out heading = {}, gap = {};
	panel_list panels = {};

	put_heading(&heading, watch, ledger);
	vec_push(&panels, (struct panel){ .text = heading });
	vec_for_each(panel, &watch->shown.panels)
		vec_push(&panels, *panel);
	if (watch->log.size) {
		out_char(&gap, '\n');
		vec_push(&panels, (struct panel){ .text = gap });
		vec_push(&panels, (struct panel){ watch->log, .cut = CUT_START });
	}
	screen_lay_out(out, panels.items, panels.count, size.rows - free_rows, size.columns);
	vec_free(&panels);
}

/* It changes no mode of the terminal, so there is nothing to restore if the tool is killed. */
static int draw(struct watch *watch, const struct ledger *ledger, struct error *err)
{
	const struct terminal_size size = terminal_size(watch->text->fd);
	AUTO(out_free) struct out lines = {}, frame = {};

	keep_lines(&watch->relay.view, err);
	lay_out(&lines, watch, ledger, size);
	/* What the terminal had before goes into its scrollback. */
	if (!watch->drawn.rows)
		out_repeat(&frame, '\n', size.rows - 1);
	out_string(&frame, CURSOR_HOME);
	for (size_t i = 0; i < lines.size; i++) {
		if (!i || lines.data[i - 1] == '\n')
			out_string(&frame, ERASE_LINE);
		out_char(&frame, lines.data[i]);
	}
	output_colour(watch->text, &frame, COLOUR_END);
	out_string(&frame, ERASE_BELOW);
	watch->drawn = size;
	watch->has_news = false;
	return out_write(&frame, watch->text->fd) ? fail_errno(err, "cannot write the output") : 0;
}

static int watch_refresh(struct view *view, const struct ledger *ledger, u64 now, struct error *err)
{
	struct watch *watch = watch_of(view);
	const struct terminal_size size = terminal_size(watch->text->fd);

	(void)now;
	show_coming(watch);
	if (watch->has_news || size.rows != watch->drawn.rows ||
	    size.columns != watch->drawn.columns)
		return draw(watch, ledger, err);
	return 0;
}

static void watch_slowest(struct view *view, const struct slowest *report)
{
	struct watch *watch = watch_of(view);

	keep_lines(view, NULL);
	watch->relay.next->slowest(watch->relay.next, report);
	SWAP(watch->report, watch->text->buffer);
}

static int watch_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct watch *watch = watch_of(view);

	/* The last screen stays. A sliver of an interval does not replace a whole one there. */
	if (!watch->shown.end ||
	    watch->coming.end - watch->coming.start >= watch->text->options->refresh_ns / 2)
		show_coming(watch);
	watch->has_ended = true;
	if (draw(watch, ledger, err))
		return -1;
	SWAP(watch->report, watch->text->buffer);
	return relay_finish(view, ledger, err);
}

static void watch_free(struct view *view)
{
	struct watch *watch = watch_of(view);

	watch->relay.next->free(watch->relay.next);
	panels_free(&watch->shown.panels);
	panels_free(&watch->coming.panels);
	out_free(&watch->log);
	out_free(&watch->report);
	free(watch);
}

struct view *watch_create(struct view *text)
{
	struct watch *watch = NEW(struct watch);
	struct view *view = &watch->relay.view;

	relay_init(&watch->relay, text);
	watch->text = output_of(text);
	view->aggregate = watch_aggregate;
	view->slowest = watch_slowest;
	view->refresh = watch_refresh;
	view->flush = view->make_room = keep_lines;
	view->finish = watch_finish;
	view->free = watch_free;
	return view;
}
