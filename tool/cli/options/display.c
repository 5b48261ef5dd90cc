/* The options of every command that shows a stream. */
#include <sys/stat.h>

#include "base/text/units.h"
#include "cli/command.h"
#include "cli/options/options.h"

enum {
	OPTION_FORMAT = LONG_OPTION,
	OPTION_TOP,
	OPTION_FIELDS,
	OPTION_NS,
	OPTION_HIDE_CALL_GRAPH,
	OPTION_MAX_STACK,
	OPTION_SYMFS,
	OPTION_INLINE,
	OPTION_NO_INLINE,
	OPTION_HIDE_BPF,
	OPTION_SHOW = LONG_OPTION * 2, /* plus one of enum shown_records */
};

static const struct argp_option view_options[] = {
	{ .doc = "Output:", .group = GROUP_VIEW },
	{ "format", OPTION_FORMAT, "FORMAT",
	  .doc = "text (the default), json, folded, flamegraph or trace" },
	{ "output", 'o', "FILE", .doc = "Write to FILE, not to standard output" },
	{ "top", OPTION_TOP, "N", .doc = "Show only the N largest keys of each aggregate" },
	{ "fields", OPTION_FIELDS, "LIST",
	  .doc = "The columns of text, as in perf script: comm,tid,time or +pid,-cpu. Also tod, "
		 "period, event, trace, ip, sym, symoff, dso, addr, srcline, bpf-output, cmdline" },
	{ "ns", OPTION_NS, .doc = "Print times to the nanosecond" },
	{ "hide-call-graph", OPTION_HIDE_CALL_GRAPH, .doc = "Leave call stacks out" },
	{ "max-stack", OPTION_MAX_STACK, "N", .doc = "Keep the N innermost frames of each stack" },
	{ "inline", OPTION_INLINE, .doc = "Add a frame for each inlined call, from DWARF" },
	{ "no-inline", OPTION_NO_INLINE,
	  .doc = "Add no inlined frames, not even to perf's DWARF stacks" },
	{ "symfs", OPTION_SYMFS, "DIR", .doc = "Look for user binaries under DIR" },
	{ "show-bpf-events", OPTION_SHOW + SHOW_BPF,
	  .doc = "Show the loads and unloads of every BPF program" },
	{ "hide-bpf-events", OPTION_HIDE_BPF,
	  .doc = "Show no BPF program's load, not even the script's" },
	{ "show-task-events", OPTION_SHOW + SHOW_TASKS, .doc = "Show FORK, COMM and EXIT records" },
	{ "show-mmap-events", OPTION_SHOW + SHOW_MAPPINGS, .doc = "Show MMAP records" },
	{ "show-lost-events", OPTION_SHOW + SHOW_LOST, .doc = "Show the kernel's LOST records" },
	{ "show-switch-events", OPTION_SHOW + SHOW_SWITCHES, .doc = "Show context switches" },
	{}
};

static int parse_count(const char *text, u32 most, u32 *count, struct error *err)
{
	u64 value;

	if (parse_unsigned(text, 1, most, &value, err))
		return -1;
	*count = value;
	return 0;
}

static int check_folder(const char *path, struct error *err)
{
	struct stat status;

	if (stat(path, &status))
		return fail_errno(err, "cannot use %s", path);
	return S_ISDIR(status.st_mode) ? 0 : fail_usage(err, "%s is not a folder", path);
}

static error_t parse_view_option(int key, char *arg, struct argp_state *state)
{
	struct display_options *options = state->input;
	struct view_options *view = &options->view;
	struct error err;
	int result = 0;

	switch (key) {
	case OPTION_FORMAT:
		view->name = arg;
		result = view_check_name(arg, &err);
		break;
	case 'o':
		view->path = arg;
		break;
	case OPTION_TOP:
		result = parse_count(arg, UINT32_MAX, &view->top, &err);
		break;
	case OPTION_FIELDS:
		result = columns_parse(&view->columns, arg, &err);
		break;
	case OPTION_NS:
		view->nanoseconds = true;
		break;
	case OPTION_HIDE_CALL_GRAPH:
		view->hide_call_graph = true;
		break;
	case OPTION_MAX_STACK:
		result = parse_count(arg, UINT32_MAX, &options->timeline.machine.max_stack, &err);
		break;
	case OPTION_INLINE:
	case OPTION_NO_INLINE:
		options->timeline.machine.inlined =
			key == OPTION_INLINE ? INLINED_SHOWN : INLINED_HIDDEN;
		break;
	case OPTION_SYMFS:
		options->timeline.machine.symfs = arg;
		result = check_folder(arg, &err);
		break;
	case OPTION_HIDE_BPF:
		view->hide_bpf_events = true;
		view->shown &= ~SHOW_BPF;
		break;
	case OPTION_SHOW + SHOW_BPF... OPTION_SHOW + SHOW_SWITCHES:
		view->shown |= key - OPTION_SHOW;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	if (result)
		reject_option(state, key, &err);
	return 0;
}

const struct argp view_argp = { .options = view_options, .parser = parse_view_option };

/* NOLINTNEXTLINE(readability-non-const-parameter): argp gives the type. */
static error_t share_input(int key, char *arg, struct argp_state *state)
{
	(void)arg;
	if (key != ARGP_KEY_INIT)
		return ARGP_ERR_UNKNOWN;
	state->child_inputs[0] = state->child_inputs[1] = state->input;
	return 0;
}

const struct argp display_argp = {
	.parser = share_input,
	.children =
		(const struct argp_child[]){ { .argp = &spans_argp }, { .argp = &view_argp }, {} },
};

const struct argp latency_display_argp = {
	.parser = share_input,
	.children = (const struct argp_child[]){ { .argp = &latency_spans_argp },
						 { .argp = &view_argp },
						 {} },
};
