#include "cli/command.h"
#include "cli/live.h"

enum {
	OPT_OFF_CPU = LONG_OPTION
};

static const struct argp_option record_options[] = {
	{ "output", 'o', "FILE", 0, "Write the recording to FILE (perf.data); - is standard output",
	  GROUP_COMMAND },
	{ "off-cpu", OPT_OFF_CPU, NULL, 0,
	  "Keep what `script --off-cpu` needs: switches, stacks, and samples at 999 Hz", 0 },
	{},
};

static error_t parse_record(int key, char *value, struct argp_state *state)
{
	struct live_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = options;
		return 0;
	case 'o':
		options->recording.path = value;
		return 0;
	case OPT_OFF_CPU:
		options->display.timeline.spans.off_cpu = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child record_children[] = { { .argp = &live_argp }, {} };

static const struct argp record_argp = {
	.options = record_options,
	.parser = parse_record,
	.args_doc = "[SCRIPT...] [-- COMMAND]",
	.doc = "Capture what `run` can into a perf.data file, which `script` and perf both read. "
	       "With no script and no event it samples cycles."
	       "\vExamples:\n"
	       "  bpftrace-lite record reads.c -F 99 -g -- ./server\n"
	       "  bpftrace-lite record reads.c -o - | perf script -i -",
	.children = record_children,
};

int command_record(int argc, char **argv)
{
	static struct live_options options = { .recording.path = "perf.data", .record_only = true };

	parse_live_options(&record_argp, argc, argv, &options);
	return live_run(&options);
}
