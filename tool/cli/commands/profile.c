/* `profile`: samples on a timer, and counts the stacks in the kernel with a built-in script. */
#include "base/embed.h"
#include "cli/command.h"
#include "cli/live.h"

EMBED_PROG(profile);

enum {
	OPTION_SPANS = LONG_OPTION
};

/* Known only so that the refusal can point to `run`. */
static const struct argp_option span_options[] = {
	{ "during", OPTION_SPANS, "EVENT", .flags = OPTION_HIDDEN | OPTION_ARG_OPTIONAL },
	{ "slowest", OPTION_SPANS, "N", .flags = OPTION_HIDDEN | OPTION_ARG_OPTIONAL },
	{ "off-cpu", OPTION_SPANS, .flags = OPTION_HIDDEN },
	{},
};

static int needs_samples(const char *option, struct error *err)
{
	fail_usage(err, "profile keeps only counts of stacks, and %s needs each sample", option);
	return error_hint(err, "use `" PROGRAM_NAME " run -F 99 -g`, which takes that option");
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct live_options *live = state->input;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &live->capture;
		state->child_inputs[1] = &live->capture;
		state->child_inputs[2] = &live->script;
		state->child_inputs[3] = &live->display;
		return 0;
	case OPTION_SPANS:
		needs_samples(state->argv[state->next - 1], &err);
		exit(report_error(&err));
	case ARGP_KEY_ARG:
		fail_usage(&err, "profile takes no script, and a command goes after --");
		error_hint(&err, PROGRAM_NAME " profile [OPTION...] -- %s", argument);
		exit(report_error(&err));
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = {
	{ .argp = &target_argp },
	{ .argp = &sampling_argp },
	{ .argp = &built_in_argp },
	{ .argp = &view_argp },
	{},
};

static const struct argp profile_argp = {
	.options = span_options,
	.parser = parse,
	.args_doc = "[-- COMMAND]",
	.doc = "Sample call stacks, by default 99 times a second, and count them in the kernel.\v"
	       "Examples:\n"
	       "  bpftrace-lite profile --duration 10s --top 5\n"
	       "  bpftrace-lite profile -F 999 --format flamegraph -o make.svg -- make",
	.children = children,
};

static int check_options(const struct live_options *live, struct error *err)
{
	const char *format = live->display.view.name;

	if (format && !strcmp(format, "trace"))
		return needs_samples("--format trace", err);
	if (live->capture.call_graph == CALL_GRAPH_DWARF)
		return needs_samples("--call-graph dwarf", err);
	if (live->capture.events.count > 1)
		return fail_usage(err, "profile counts the samples of one event: give -e once");
	return 0;
}

int command_profile(int argc, char **argv)
{
	static struct live_options live = { .capture.samplers_only = true };
	struct error err;

	parse_options(&profile_argp, argc, argv, &live, &live.capture.target.command);
	if (check_options(&live, &err))
		return report_error(&err);
	if (!live.capture.events.count)
		vec_push(&live.capture.events, "cpu-clock");
	if (!live.capture.frequency && !live.capture.period)
		live.capture.frequency = 99;
	live.capture.call_graph = CALL_GRAPH_NONE;
	live.display.view.hide_bpf_events |= !(live.display.view.shown & SHOW_BPF);
	vec_push(&live.sources, BUILT_IN_SCRIPT("profile", profile));
	return live_run(&live);
}
