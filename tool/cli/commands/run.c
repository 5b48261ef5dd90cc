#include "cli/command.h"
#include "cli/display.h"
#include "cli/live.h"

enum {
	OPT_RECORD = LONG_OPTION
};

static const struct argp_option run_options[] = {
	{ "record", OPT_RECORD, "FILE", 0, "Also keep a recording, for `script` and for perf",
	  GROUP_COMMAND },
	{},
};

static error_t parse_run(int key, char *value, struct argp_state *state)
{
	struct live_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = options;
		state->child_inputs[1] = &options->display;
		return 0;
	case OPT_RECORD:
		options->recording.path = value;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child run_children[] = { { .argp = &live_argp },
						  { .argp = &display_argp },
						  {} };

static const struct argp run_argp = {
	.options = run_options,
	.parser = parse_run,
	.args_doc = "[SCRIPT...] [-- COMMAND]",
	.doc = "Trace live, and print script events, samples and tracepoints as one timeline. "
	       "A SCRIPT is a .c, a .o, or - for standard input; `run SCRIPT --help` lists its "
	       "options."
	       "\vExamples:\n"
	       "  bpftrace-lite run reads.c --set min_us=500    # the whole system\n"
	       "  bpftrace-lite run reads.c -F 99 -g -p 1234    # with samples and stacks\n"
	       "  bpftrace-lite run -e sched:sched_switch -- ls # no script at all",
	.children = run_children,
};

static int check_options(const struct live_options *options, struct error *err)
{
	struct capture_options wanted = options->capture;
	const struct capture_options *capture = &wanted;

	display_wants(&options->display, &wanted);
	if (options->recording.compression && !options->recording.path)
		return fail_usage(err, "-z compresses a recording: add --record FILE");
	if (options->sources.count || capture->events.count || capture->frequency ||
	    capture->period || capture->call_graph != CALL_GRAPH_NONE ||
	    options->display.view.shown)
		return 0;
	fail_usage(err, "nothing to trace");
	return error_hint(err, "name a script, or sample with -F HZ or -e EVENT");
}

int command_run(int argc, char **argv)
{
	static struct live_options options;
	struct error err;

	parse_live_options(&run_argp, argc, argv, &options);
	return check_options(&options, &err) ? report_error(&err) : live_run(&options);
}
