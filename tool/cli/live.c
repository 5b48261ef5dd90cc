#include "cli/live.h"

#include <malloc.h>

#include "base/alloc.h"
#include "base/files/create.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "capture/flight/recorder.h"
#include "capture/snapshots/sums.h"
#include "cli/command.h"
#include "cli/display.h"
#include "kernel/btf.h"
#include "probes/probes.h"
#include "script/object/settings.h"
#include "symbols/dso.h"
#include "timeline/names/keeper.h"

/*
 * For each snapshot, and each time that libbpf reads the kernel's BTF, the page faults of fresh
 * memory would cost more than the work. So malloc keeps this much that was freed.
 */
#define HEAP_KEPT (32 << 20)

/*
 * Feeds the recording, if any, and the display. If one fails the run ends; the other is finished.
 */
struct live {
	struct record_sink sink;
	struct record_sink *stages[2];
	u32 stage_count;
	struct error failure;
	bool failed;

	struct live_options *options;
	script_list scripts;
	struct catalog catalog;
	struct capture *capture;
	struct writer *writer;
	struct name_keeper *keeper; /* in front of the writer */
	struct recorder *recorder;  /* in place of those two */
	struct sums *sums;	    /* in front of the display, beside a recorder */
	struct display *display;
};

static void stage_failed(struct live *live, const struct error *err)
{
	capture_stop();
	/* A closed pipe, as after `| head`, is not a failure. */
	if (err->code != EPIPE && !live->failed) {
		live->failure = *err;
		live->failed = true;
	}
}

static int put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct live *live = container_of(sink, struct live, sink);

	for (u32 i = 0; i < live->stage_count; i++)
		if (unlikely(live->stages[i]->put(live->stages[i], record, err)))
			stage_failed(live, err);
	return 0;
}

static int flush(struct record_sink *sink, u64 now, struct error *err)
{
	struct live *live = container_of(sink, struct live, sink);

	for (u32 i = 0; i < live->stage_count; i++)
		if (live->stages[i]->flush(live->stages[i], now, err))
			stage_failed(live, err);
	return 0;
}

static int finish(struct record_sink *sink, struct error *err)
{
	struct live *live = container_of(sink, struct live, sink);

	for (u32 i = 0; i < live->stage_count; i++)
		if (live->stages[i]->finish(live->stages[i], err))
			stage_failed(live, err);
	return 0;
}

static int settle_outputs(struct live_options *options, struct error *err)
{
	const struct view_options *view = &options->display.view;
	const bool shows = !options->record_only && (!view->path || is_standard_output(view->path));
	const char *recording = options->recording.path;
	const bool records_to_stdout = recording && is_standard_output(recording);
	struct capture_options *capture = &options->capture;

	if (shows && records_to_stdout)
		return fail_usage(err,
				  "the recording and the view cannot both go to standard output");
	capture->wishes.recording = recording;
	capture->data_to_terminal = shows && !recording && isatty(STDOUT_FILENO);
	capture->data_to_stdout = shows || records_to_stdout;
	capture->command_to_stderr = records_to_stdout || (shows && view_is_document(view));
	display_wants(&options->display, capture);
	/* A script may call exit(), and a waker must be looked at before it goes. */
	capture->is_unhurried = !recording && !capture->interval_ns && !capture->is_watched &&
				!capture->off_cpu &&
				(capture->samplers_only ||
				 (!options->sources.count && view_traits(view)->only_totals));
	options->script.whole_stacks = capture->call_graph == CALL_GRAPH_AUTO;
	options->script.probes.shows_stacks = capture->call_graph != CALL_GRAPH_NONE;
	return 0;
}

static int open_recorder(struct live *live, struct error *err)
{
	const struct live_options *options = live->options;

	live->recorder = recorder_create(&live->catalog, capture_kernel(live->capture),
					 options->display.timeline.machine.symfs, &options->flight,
					 &options->recording, err);
	if (!live->recorder)
		return -1;
	if (!options->record_only)
		live->sums = sums_create(&live->catalog, display_sink(live->display));
	live->stages[live->stage_count++] = recorder_sink(live->recorder);
	live->stages[live->stage_count++] =
		live->sums ? sums_sink(live->sums) : display_sink(live->display);
	return 0;
}

/* After the probes are attached, so that a run that cannot start leaves existing files alone. */
static int open_outputs(struct live *live, struct error *err)
{
	const struct live_options *options = live->options;
	const char *view_path = options->display.view.path;

	live->display = display_create(&live->catalog,
				       options->record_only ? NULL : &options->display, err);
	if (!live->display)
		return -1;
	if (options->flight.keep_size)
		return open_recorder(live, err);
	if (options->recording.path) {
		/* Only now is the view's file sure to exist, so that the two can be compared. */
		if (view_path && is_same_file(view_path, options->recording.path))
			return fail_usage(err, "the recording and the view cannot both go to %s",
					  view_path);
		live->writer = writer_create(&live->catalog, capture_kernel(live->capture),
					     &options->recording, err);
		if (!live->writer)
			return -1;
		live->keeper =
			name_keeper_create(&live->catalog, options->display.timeline.machine.symfs,
					   writer_sink(live->writer));
		live->stages[live->stage_count++] = name_keeper_sink(live->keeper);
	}
	live->stages[live->stage_count++] = display_sink(live->display);
	return 0;
}

/* A plain script's defaults can mislead, since its own loader would have changed them. */
static void report_settings(const script_list *scripts)
{
	vec_for_each(script, scripts) {
		AUTO(out_free) struct out settings = {};

		if (!(*script)->uses_header)
			settings_in_force(*script, &settings);
		if (settings.size)
			notice("options of %s: %s", (*script)->name, out_text(&settings));
	}
}

static void report_triggers(const struct live *live)
{
	AUTO(out_free) struct out text = {};

	if (live->recorder) {
		recorder_describe(live->recorder, &text);
		notice("%s", out_text(&text));
	} else if (live->options->flight.scripts_call_dump) {
		notice("dump() does nothing without --keep-last");
	}
}

static u32 unmet_by_probes(const script_list *scripts)
{
	bool functions = false, uprobes = false;

	vec_for_each(script, scripts) {
		functions |= probes_reach_kernel_functions(*script);
		uprobes |= probes_reach_user_space(*script);
	}
	return PREMISE_IF(!functions, WITH_KERNEL_FUNCTIONS) | PREMISE_IF(!uprobes, WITH_UPROBES);
}

static bool may_see_the_tool(const struct target_options *target, const script_list *scripts)
{
	vec_for_each(script, scripts)
		if ((*script)->sees_everyone)
			return true;
	return !target->command || target->everything || target->pids.count || target->cgroup;
}

/* Once the run is planned, and before it attaches anything. */
static int check_premises(const struct live *live, struct error *err)
{
	const struct live_options *options = live->options;
	const struct capture_options *capture = &options->capture;
	struct stream_contents contents = contents_of(&live->catalog, !options->scripts_are_silent);
	const u32 unmet =
		unmet_by_scripts(&live->scripts, true) | unmet_by_probes(&live->scripts) |
		PREMISE_IF(!may_see_the_tool(&capture->target, &live->scripts),
			   WITH_TOOL_IN_TARGET) |
		PREMISE_IF(!contents.aggregates, WITH_AGGREGATES) |
		PREMISE_IF(!contents.events && !capture->samplers_only, WITH_STACK_TAKERS);

	contents.intervals = capture->interval_ns;
	return premises_check(&options->premises, unmet, err) ?:
		       display_check_options(&options->display, &options->premises, &contents, err);
}

/* The summary counts the samples of `profile`, which reach us only as its aggregate. */
static void mark_counted_samples(const struct live *live)
{
	if (!live->options->capture.samplers_only)
		return;
	vec_for_each(script, &live->scripts)
		vec_for_each(aggregate, &(*script)->aggregates)
			aggregate->head.flags |= AGGREGATE_OF_SAMPLES;
}

/* Without a record, a map that has become empty would go on being shown as it was. */
static void show_empty_maps(const struct live *live)
{
	vec_for_each(script, &live->scripts)
		vec_for_each(aggregate, &(*script)->aggregates)
			aggregate->shown_empty |= live->options->capture.is_watched;
}

static int start(struct live *live, struct error *err)
{
	struct live_options *options = live->options;
	AUTO(out_free) struct out line = {};

	heap_keep(HEAP_KEPT);
	heap_keep_large_blocks(true);
	if (options->sources.count)
		capture_warm_up();
	if (settle_watching(options, err) || settle_flight_options(options, err) ||
	    settle_outputs(options, err) ||
	    scripts_open(&live->scripts, options->sources.items, options->sources.count,
			 &options->script, err) ||
	    probes_check_options(live->scripts.items, live->scripts.count, &options->script.probes,
				 err))
		return -1;
	mark_counted_samples(live);
	show_empty_maps(live);
	vec_for_each(script, &live->scripts)
		options->flight.scripts_call_dump |= (*script)->calls_dump;
	live->capture = capture_create(&options->capture, &live->scripts, &options->script,
				       &live->catalog, err);
	out_string(&line, "Tracing ");
	if (!live->capture || check_premises(live, err) ||
	    capture_attach(live->capture, &line, err) || open_outputs(live, err) ||
	    capture_start(live->capture, err))
		return -1;
	kernel_btf_forget();
	heap_keep_large_blocks(options->capture.interval_ns || options->capture.checkpoint_ns);
	malloc_trim(0);
	report_settings(&live->scripts);
	report_triggers(live);
	if (!options->capture.target.command && !options->capture.duration_ns)
		out_string(&line, "; Ctrl-C ends the run");
	report_text(out_text(&line));
	return 0;
}

/* What a failed recording lacks is lost, unless a view has shown it. */
static void report_unwritten(const struct live *live)
{
	const struct unwritten lack = writer_unwritten(live->writer);
	const struct loss losses[] = {
		loss_of(LOSS_UNWRITTEN, LOST_EVENTS, lack.events, NULL),
		loss_of(LOSS_UNWRITTEN, LOST_SAMPLES, lack.samples, NULL),
		loss_of(LOSS_UNWRITTEN, LOST_RECORDS, lack.aggregates, "aggregates"),
	};

	if (live->options->record_only)
		for (size_t i = 0; i < ARRAY_SIZE(losses); i++)
			ledger_withdraw(display_ledger(live->display), &losses[i]);
	else if (lack.events || lack.samples || lack.aggregates)
		notice("the recording lacks the last %llu events, %llu samples and %llu aggregates",
		       lack.events, lack.samples, lack.aggregates);
}

static void report_totals(struct live *live)
{
	AUTO(out_free) struct out size = {};
	struct error err;

	capture_report(live->capture);
	if (live->writer && live->failed)
		report_unwritten(live);
	if (live->writer && !live->failed && !is_standard_output(live->options->recording.path)) {
		out_size(&size, writer_size(live->writer));
		notice("wrote %s to %s", out_text(&size), live->options->recording.path);
	}
	if (live->recorder && recorder_report(live->recorder, &err))
		stage_failed(live, &err);
	if (dso_lost_addresses() && !live->options->display.timeline.machine.symfs)
		notice("%llu addresses have no names: their files vanished and could not be kept "
		       "in memory",
		       dso_lost_addresses());
	display_report(live->display);
}

static int trace(struct live *live, struct error *err)
{
	int result;

	if (start(live, err))
		return -1;
	if (live->options->display.watch && isatty(STDERR_FILENO))
		report_hold_notices();
	result = capture_run(live->capture, &live->sink, err);
	finish(&live->sink, &(struct error){});
	report_release_notices();
	if (result)
		return -1;
	report_totals(live);
	if (live->failed) {
		*err = live->failure;
		return -1;
	}
	vec_for_each(script, &live->scripts)
		if (probes_check_end(*script, err))
			return -1;
	return 0;
}

int live_run(struct live_options *options)
{
	struct live live = { .sink = { put, flush, finish }, .options = options };
	struct error err;
	const int failure = trace(&live, &err) ? report_error(&err) : 0;
	/* Detaching can be slow, so it comes after the results are printed. */
	const int status = live.capture ? capture_close(live.capture) : 0;

	probes_close(live.scripts.items, live.scripts.count);
	scripts_close(&live.scripts);
	if (live.display)
		display_free(live.display);
	sums_free(live.sums);
	recorder_free(live.recorder);
	name_keeper_free(live.keeper);
	if (live.writer)
		writer_free(live.writer);
	catalog_free(&live.catalog);
	return failure ?: status;
}
