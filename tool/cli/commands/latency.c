/* `latency FUNCTION`: a histogram of how long its calls take, from a built-in script. */
#include "base/alloc.h"
#include "base/embed.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "cli/command.h"
#include "cli/display.h"
#include "cli/live.h"

EMBED_PROG(latency);
EMBED_PROG(latency_per_comm);
EMBED_PROG(latency_per_process);

enum {
	OPTION_PER = LONG_OPTION,
	OPTION_THRESHOLD,
};

struct latency_options {
	struct live_options live;
	struct script_source source;
	const char *function;
	u64 threshold_ns;
	bool has_threshold;
};

static const struct argp_option own_options[] = {
	{ "per", OPTION_PER, "comm|process",
	  .doc = "Keep a histogram for each command name or process", .group = GROUP_COMMAND },
	{ "threshold", OPTION_THRESHOLD, "DURATION",
	  .doc = "Also put each call that takes this long on the timeline, as a span of the event "
		 "slow_call; 0 for every call" },
	{},
};

static int choose_program(struct script_source *source, const char *per, struct error *err)
{
	if (!strcmp(per, "comm"))
		*source = BUILT_IN_SCRIPT("latency", latency_per_comm);
	else if (!strcmp(per, "process"))
		*source = BUILT_IN_SCRIPT("latency", latency_per_process);
	else
		return fail_usage(err, "expected comm or process, not %s", per);
	return 0;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct latency_options *options = state->input;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->live.capture;
		state->child_inputs[1] = &options->live.capture;
		state->child_inputs[2] = &options->live.script;
		state->child_inputs[3] = &options->live.script.probes;
		state->child_inputs[4] = &options->live.display;
		return 0;
	case OPTION_PER:
		if (choose_program(&options->source, argument, &err))
			reject_option(state, key, &err);
		return 0;
	case OPTION_THRESHOLD:
		options->has_threshold = true;
		options->threshold_ns = 0;
		if (strcmp(argument, "0") != 0 &&
		    parse_duration(argument, &options->threshold_ns, &err))
			reject_option(state, key, &err);
		return 0;
	case ARGP_KEY_ARG:
		if (options->function) {
			fail_usage(&err, "latency times one function, and a command goes after --");
			error_hint(&err, PROGRAM_NAME " latency %s -- %s", options->function,
				   argument);
			exit(report_error(&err));
		}
		options->function = argument;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = {
	{ .argp = &target_argp },	   { .argp = &sampling_argp },
	{ .argp = &built_in_argp },	   { .argp = &function_probe_argp },
	{ .argp = &latency_display_argp }, {},
};

static const struct argp latency_argp = {
	.options = own_options,
	.parser = parse,
	.args_doc = "FUNCTION [-- COMMAND]",
	.doc = "Show how long the calls of a function take. FUNCTION is a kernel function, "
	       "syscall:NAME, or PATH:SYMBOL.\v"
	       "Examples:\n"
	       "  bpftrace-lite latency vfs_read --duration 10s\n"
	       "  bpftrace-lite latency syscall:fsync --per comm --threshold 10ms\n"
	       "  bpftrace-lite latency libc:malloc -- ls",
	.children = children,
};

static int check_function(const char *function, struct error *err)
{
	if (!function) {
		fail_usage(err, "latency needs a function");
		return error_hint(err, "such as vfs_read, syscall:read or libc:malloc");
	}
	/* Whether a user function's name is a pattern depends on the symbols of its file. */
	if (strpbrk(function, "*?") &&
	    (!strchr(function, ':') || starts_with(function, "syscall:"))) {
		fail_usage(err, "latency times one function, and %s is a pattern", function);
		return error_hint(err, "`bpftrace-lite list '%s'` shows what it matches", function);
	}
	return 0;
}

/* Whether the spans of slow calls will have an address or a stack. */
static bool shows_addresses(const struct live_options *live)
{
	struct capture_options capture = live->capture;

	display_wants(&live->display, &capture);
	return capture.call_graph || capture.wishes.addresses;
}

static int run_latency(struct latency_options *options)
{
	struct live_options *live = &options->live;
	const struct span_options *spans = &live->display.timeline.spans;
	const bool emits = options->has_threshold || spans->during;
	AUTO_FREE char *enter = xasprintf("enter=%s", options->function);
	AUTO_FREE char *leave = xasprintf("leave=%s", options->function);
	AUTO_FREE char *threshold = xasprintf("threshold_ns=%llu", options->threshold_ns);

	vec_push(&live->sources, options->source);
	vec_push(&live->script.probes.targets, enter);
	vec_push(&live->script.probes.targets, leave);
	live->script.probes.one_function = true;
	live->script.probes.times_only = !emits || !shows_addresses(live);
	live->script.probes.ignores_result = !emits;
	if (emits)
		vec_push(&live->script.settings, threshold);
	live->display.view.hide_bpf_events |= !(live->display.view.shown & SHOW_BPF);
	return live_run(live);
}

int command_latency(int argc, char **argv)
{
	struct latency_options options = { .source = BUILT_IN_SCRIPT("latency", latency) };
	struct error err;

	parse_options(&latency_argp, argc, argv, &options, &options.live.capture.target.command);
	if (check_function(options.function, &err))
		return report_error(&err);
	return run_latency(&options);
}
