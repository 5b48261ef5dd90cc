/* `profile`: samples on a timer, and counts the stacks with a built-in script. */
#include "base/embed.h"
#include "base/guard.h"
#include "capture/rings/sampling.h"
#include "cli/command.h"
#include "cli/live.h"

EMBED_PROG(profile);

static int needs_samples(const char *option, struct error *err)
{
	fail_usage(err, "profile keeps only counts of stacks, and %s needs each sample", option);
	return error_hint(err, "use `" PROGRAM_NAME " run -F 99 -g`, which takes that option");
}

/* The options of spans are known only so that the refusal can point to `run`. */
static void refuse_option(void *target)
{
	const struct syntax *syntax = target;
	struct error err;

	needs_samples(syntax->current_word, &err);
	exit(report_error(&err));
}

static int refuse_script(const char *word, void *context, struct error *err)
{
	(void)context;
	fail_usage(err, "profile takes no script, and a command goes after --");
	return error_hint(err, PROGRAM_NAME " profile [OPTION...] -- %s", word);
}

static void parse_profile_options(int argc, char **argv, struct live_options *live)
{
	struct syntax syntax = {
		.usage = "[-- COMMAND]",
		.doc = "Sample call stacks, by default 99 times a second, and count them.\v"
		       "Examples:\n"
		       "  bpftrace-lite profile --duration 10s --top 5\n"
		       "  bpftrace-lite profile -F 999 --format flamegraph -o make.svg -- make",
		.parse_operand = refuse_script,
		.premises = &live->premises,
	};

	option_action(&syntax, "during", 0, refuse_option, &syntax, NULL);
	option_add_optional_value(&syntax, "EVENT");
	option_action(&syntax, "slowest", 0, refuse_option, &syntax, NULL);
	option_add_optional_value(&syntax, "N");
	option_action(&syntax, "off-cpu", 0, refuse_option, &syntax, NULL);
	declare_record_option(&syntax, live);
	declare_capture_options(&syntax, &live->capture);
	declare_built_in_options(&syntax, &live->script);
	declare_view_options(&syntax, &live->display);
	declare_watching_options(&syntax, &live->display);
	syntax_parse(&syntax, argc, argv);
}

/* A program can run on each sample of a PMU or software event, but not of a tracepoint. */
static int check_events(const string_list *names, struct error *err)
{
	AUTO(sampling_free) sampled_list events = {};

	vec_for_each(name, names)
		if (sampling_add(&events, *name, (struct rate){ .frequency = 1 }, err))
			return -1;
	vec_for_each(event, &events) {
		if (event->attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		fail_usage(err, "profile cannot count the stacks of the tracepoint %s",
			   event->name);
		return error_hint(err, "use `" PROGRAM_NAME " run -e %s -g --format folded`",
				  event->name);
	}
	if (events.count > 1)
		return fail_usage(err, "profile counts the samples of one event: give -e just one");
	return 0;
}

static int check_options(const struct live_options *live, struct error *err)
{
	const char *format = live->display.view.name;

	if (format && !strcmp(format, "trace"))
		return needs_samples("--format trace", err);
	if (format && !strcmp(format, "perfetto"))
		return needs_samples("--format perfetto", err);
	return check_events(&live->capture.events, err);
}

int command_profile(int argc, char **argv)
{
	static struct live_options live = { .capture.samplers_only = true };
	struct error err;

	parse_profile_options(argc, argv, &live);
	if (check_options(&live, &err))
		return report_error(&err);
	if (!live.capture.events.count)
		vec_push(&live.capture.events, "cpu-clock");
	if (!live.capture.frequency && !live.capture.period)
		live.capture.frequency = 99;
	live.capture.counted_graph = live.capture.call_graph ?: CALL_GRAPH_AUTO;
	live.capture.call_graph = CALL_GRAPH_NONE;
	live.capture.scripts_are_built_in = true;
	vec_push(&live.sources, BUILT_IN_SCRIPT("profile", profile));
	return live_run(&live);
}
