/* The options of every command that shows a stream. */
#include <sys/stat.h>

#include "cli/options/options.h"

static int parse_view_name(const char *text, void *name, struct error *err)
{
	*(const char **)name = text;
	return view_check_name(text, err);
}

int parse_columns(const char *text, void *target, struct error *err)
{
	return columns_parse(target, text, err);
}

int parse_symfs(const char *path, void *symfs, struct error *err)
{
	struct stat status;

	*(const char **)symfs = path;
	if (stat(path, &status))
		return fail_errno(err, "cannot use %s", path);
	return S_ISDIR(status.st_mode) ? 0 : fail_usage(err, "%s is not a folder", path);
}

static int parse_order(const char *text, void *order, struct error *err)
{
	static const char *const names[] = {
		[ORDER_BY_COUNT] = "count", [ORDER_BY_SUM] = "sum", [ORDER_BY_MAX] = "max",
		[ORDER_BY_P99] = "p99",	    [ORDER_BY_KEY] = "key",
	};

	for (enum key_order each = ORDER_BY_COUNT; each < ARRAY_SIZE(names); each++) {
		if (!strcmp(text, names[each])) {
			*(enum key_order *)order = each;
			return 0;
		}
	}
	return fail_usage(err, "expected count, sum, max, p99 or key, not %s", text);
}

static void show_inlined(void *inlined)
{
	*(enum inlined_frames *)inlined = INLINED_SHOWN;
}

static void hide_inlined(void *inlined)
{
	*(enum inlined_frames *)inlined = INLINED_HIDDEN;
}

static void hide_bpf_events(void *target)
{
	struct view_options *view = target;

	view->hide_bpf_events = true;
	view->shown &= ~SHOW_BPF;
}

void declare_view_options(struct syntax *syntax, struct display_options *options)
{
	struct machine_options *machine = &options->timeline.machine;
	struct view_options *view = &options->view;

	option_group(syntax, GROUP_VIEW, "Output:");
	option_parsed(syntax, "format", 0, "FORMAT", parse_view_name, &view->name,
		      "text (the default), json, folded, flamegraph, trace, perfetto, pprof or "
		      "prometheus");
	option_text(syntax, "output", 'o', "FILE", &view->path,
		    "Write to FILE, not to standard output");
	option_count(syntax, "top", &view->top, UINT32_MAX,
		     "Show only the N largest keys of each aggregate");
	option_add_premise(syntax, WITH_AGGREGATES);
	option_add_premise(syntax, FORMAT_WITH_KEYS);
	option_parsed(syntax, "sort", 0, "count|sum|max|p99|key", parse_order, &view->order,
		      "Order the keys of each aggregate by this");
	option_add_premise(syntax, WITH_AGGREGATES);
	option_add_premise(syntax, FORMAT_WITH_KEYS);
	option_count(
		syntax, "max-series", &view->max_series, UINT32_MAX,
		"Give each aggregate at most N series as metrics (20000), and add up the rest");
	option_add_premise(syntax, WITH_AGGREGATES);
	option_add_premise(syntax, WITH_METRICS);
	option_parsed(
		syntax, "fields", 0, "LIST", parse_columns, &view->columns,
		"The columns of text, as in perf script: comm,tid,time or +pid,-cpu. Also tod, "
		"period, event, trace, ip, sym, symoff, dso, addr, srcline, bpf-output, cmdline");
	option_flag(syntax, "ns", 0, &view->nanoseconds, "Print times to the nanosecond");
	option_add_premise(syntax, WITH_TIMES);
	option_add_premise(syntax, FORMAT_WITH_TIMES);

	option_flag(syntax, "hide-call-graph", 0, &view->hide_call_graph, "Leave call stacks out");
	option_count(syntax, "max-stack", &machine->max_stack, UINT32_MAX,
		     "Keep the N innermost frames of each stack");
	option_action(syntax, "inline", 0, show_inlined, &machine->inlined,
		      "Add a frame for each inlined call, from DWARF");
	option_add_premise(syntax, WITH_STACKS);
	option_action(syntax, "no-inline", 0, hide_inlined, &machine->inlined,
		      "Add no inlined frames, not even to perf's DWARF stacks");
	option_parsed(syntax, "symfs", 0, "DIR", parse_symfs, &machine->symfs,
		      "Look for user binaries under DIR");

	option_bits(syntax, "show-bpf-events", &view->shown, SHOW_BPF,
		    "Show the loads and unloads of every BPF program");
	option_add_premise(syntax, FORMAT_WITH_LOADS);
	option_action(syntax, "hide-bpf-events", 0, hide_bpf_events, view,
		      "Show no BPF program's load, not even the script's");
	option_bits(syntax, "show-task-events", &view->shown, SHOW_TASKS,
		    "Show FORK, COMM and EXIT records");
	option_add_premise(syntax, FORMAT_WITH_RECORDS);
	option_bits(syntax, "show-mmap-events", &view->shown, SHOW_MAPPINGS, "Show MMAP records");
	option_add_premise(syntax, FORMAT_WITH_RECORDS);
	option_bits(syntax, "show-lost-events", &view->shown, SHOW_LOST,
		    "Show the kernel's LOST records");
	option_add_premise(syntax, FORMAT_WITH_LOADS);
	option_bits(syntax, "show-switch-events", &view->shown, SHOW_SWITCHES,
		    "Show context switches");
	option_add_premise(syntax, FORMAT_WITH_RECORDS);
	option_add_premise(syntax, WITH_SWITCHES);
}
