/* `diff`: compares two recordings. */
#include "views/diff/diff.h"

#include "base/text/notice_once.h"
#include "cli/command.h"
#include "cli/options/options.h"
#include "cli/reading.h"
#include "timeline/replay/replay.h"

struct diff_command {
	struct diff_options options;
	const char *paths[SIDES];
	bool force;
	struct diff *diff;
	enum side side;
};

static int read_side(void *context, struct reader *reader, struct catalog *catalog,
		     struct error *err)
{
	const struct diff_command *command = context;
	const char *path = command->paths[command->side];
	struct view *view = diff_view(command->diff, command->side, path, catalog);
	struct timeline *timeline = timeline_create(catalog, &command->options.timeline, view, err);
	int result;

	if (!timeline)
		return error_prefix(err, "%s", path);
	if (command->options.timeline.filter.comms.count && catalog->has_aggregates)
		notice_once("--comms does not apply to aggregates: they count all that was traced");
	result = replay_into(timeline_sink(timeline), reader, catalog, &(struct replay_options){},
			     err);
	timeline_free(timeline);
	return result ?: file_map_check(reader_map(reader), err);
}

static int compare(struct diff_command *command)
{
	struct error err;
	int status = 0;

	command->diff = diff_create(&command->options, &err);
	if (!command->diff)
		return report_error(&err);
	for (command->side = BEFORE; command->side < SIDES && !status; command->side++)
		status = with_recording(
			&(struct reader_options){ command->paths[command->side], command->force },
			read_side, command);
	/* A closed pipe, as after `| head`, is not a failure. */
	if (!status && diff_write(command->diff, &err) && err.code != EPIPE)
		status = report_error(&err);
	diff_free(command->diff);
	return status;
}

static int parse_after(const char *word, void *context, struct error *err)
{
	const char **after = context;

	if (*after)
		return fail(err, "diff compares two recordings, and %s is a third", word);
	*after = word;
	return 0;
}

static int check_paths(const void *checked, struct error *err)
{
	const char *const *paths = checked;

	if (!paths[AFTER])
		return fail_usage(err, "diff needs two recordings: BEFORE and AFTER");
	if (!strcmp(paths[BEFORE], "-") && !strcmp(paths[AFTER], "-"))
		return fail_usage(err, "only one of the recordings can be standard input");
	return 0;
}

int command_diff(int argc, char **argv)
{
	/* The older binary is often gone, and inlined calls on one side would be false changes. */
	static struct diff_command command = { .options.timeline.machine.inlined = INLINED_HIDDEN };
	struct timeline_options *timeline = &command.options.timeline;
	struct view_options *view = &command.options.view;
	struct syntax syntax = {
		.usage = "BEFORE AFTER",
		.doc = "Compare two recordings, ours or perf's: their histograms and other "
		       "aggregates, their spans, and each function's share of their stacks.\v"
		       "Examples:\n"
		       "  " PROGRAM_NAME " diff old.data new.data\n"
		       "  " PROGRAM_NAME " diff old.data new.data --format flamegraph -o diff.svg",
		.operand = &command.paths[BEFORE],
		.parse_operand = parse_after,
		.context = &command.paths[AFTER],
		.check = check_paths,
		.checked = command.paths,
	};

	option_text(&syntax, "format", 0, "FORMAT", &view->name,
		    "text (the default), json, folded or flamegraph");
	option_text(&syntax, "output", 'o', "FILE", &view->path,
		    "Write to FILE, not to standard output");
	option_count(&syntax, "top", &view->top, UINT32_MAX,
		     "Show N functions, and N keys of each aggregate (10; in JSON, all)");
	option_text(&syntax, "event", 'e', "EVENT", &command.options.origin,
		    "Compare the stacks of this sampled event or aggregate");
	option_flag(&syntax, "off-cpu", 0, &timeline->spans.off_cpu,
		    "Compare the time on and off the CPU, and not samples");
	option_text(&syntax, "during", 0, "EVENT", &timeline->spans.event,
		    "Keep only the samples inside the spans of EVENT");
	option_parsed(&syntax, "comms", 'c', "NAMES", parse_names, &timeline->filter.comms,
		      "Keep only the samples and events of the tasks of these names");
	option_parsed(&syntax, "symfs", 0, "DIR", parse_symfs, &timeline->machine.symfs,
		      "Look for user binaries under DIR");
	option_flag(&syntax, "force", 'f', &command.force,
		    "As root, read recordings that another user owns");
	syntax_parse(&syntax, argc, argv);
	timeline->spans.during = timeline->spans.event;
	return compare(&command);
}
