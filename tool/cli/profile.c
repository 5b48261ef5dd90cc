/* `profile`: samples on a timer, and counts the stacks in the kernel with a built-in script. */
#include "base/embed.h"
#include "cli/command.h"
#include "cli/live.h"

EMBED_PROG(profile);

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct live_options *live = state->input;

	(void)argument;
	if (key != ARGP_KEY_INIT)
		return ARGP_ERR_UNKNOWN;
	state->child_inputs[0] = &live->capture;
	state->child_inputs[1] = &live->capture;
	state->child_inputs[2] = &live->script;
	state->child_inputs[3] = &live->display;
	return 0;
}

static const struct argp_child children[] = {
	{ .argp = &target_argp },
	{ .argp = &sampling_argp },
	{ .argp = &built_in_argp },
	{ .argp = &latency_display_argp },
	{},
};

static const struct argp profile_argp = {
	.parser = parse,
	.args_doc = "[-- COMMAND]",
	.doc = "Sample call stacks, by default 99 times a second, and count them in the kernel.\v"
	       "Examples:\n"
	       "  bpftrace-lite profile --duration 10s --top 5\n"
	       "  bpftrace-lite profile -F 999 --format flamegraph -o make.svg -- make",
	.children = children,
};

/* What was asked for that needs the samples themselves, or NULL. */
static const char *needs_samples(const struct live_options *live)
{
	const struct span_options *spans = &live->display.timeline.spans;
	const char *format = live->display.view.format;

	if (format && !strcmp(format, "trace"))
		return "--format trace";
	if (spans->off_cpu)
		return "--off-cpu";
	if (spans->during)
		return "--during";
	return live->capture.call_graph == CALL_GRAPH_DWARF ? "--call-graph dwarf" : NULL;
}

static int check_options(const struct live_options *live, struct error *err)
{
	const char *option = needs_samples(live);

	if (option) {
		fail_usage(err, "profile keeps only counts of stacks, and %s needs each sample",
			   option);
		return error_hint(err, "use `bpftrace-lite run -F 99 -g`, which takes that option");
	}
	if (live->capture.events.count > 1)
		return fail_usage(err, "profile counts the samples of one event: give -e once");
	return 0;
}

int command_profile(int argc, char **argv)
{
	struct live_options live = { .capture.samplers_only = true };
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
