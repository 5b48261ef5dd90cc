/* The options that choose whom to trace, and what to sample. */
#include <linux/types.h>
#include <bpftrace-lite/abi.h>
#include <limits.h>
#include <unistd.h>

#include "base/text/units.h"
#include "capture/options.h"
#include "cli/options/options.h"
#include "script/explain/dialects.h"

#define RING_SIZE_MAX (1ULL << 30)
#define INTERVAL_MIN_NS NS_PER_MS
#define USER_STACK_MAX 65528

static int parse_run_time(const char *text, void *ns, struct error *err)
{
	return parse_duration(text, ns, err);
}

static int parse_interval(const char *text, void *target, struct error *err)
{
	u64 *ns = target;

	if (parse_duration(text, ns, err))
		return -1;
	return *ns < INTERVAL_MIN_NS ? fail_usage(err, "the shortest interval is 1ms") : 0;
}

static int check_rate(const struct capture_options *options, struct error *err)
{
	if (options->frequency && options->period)
		return fail_usage(err, "give either a frequency (-F) or a period (-c), not both");
	return 0;
}

/* bpftrace's -e takes a program. In perf's, a brace can only open a group of events. */
static int parse_events(const char *text, void *events, struct error *err)
{
	const char *brace = strchr(text, '{');

	if (!brace || brace == text || brace[-1] == ',') {
		vec_push((string_list *)events, text);
		return 0;
	}
	if (dialect_refuse_one_liner("a program goes after -x", text, err))
		return -1;
	fail_usage(err, "it takes the names of events, and a program goes after -x");
	return error_hint(err, "bpftrace-lite run -x '%s'", text);
}

static int parse_frequency(const char *text, void *target, struct error *err)
{
	struct capture_options *options = target;

	return parse_unsigned(text, 1, INT_MAX, &options->frequency, err) ?:
									    check_rate(options, err);
}

static int parse_period(const char *text, void *target, struct error *err)
{
	struct capture_options *options = target;

	return parse_unsigned(text, 1, INT64_MAX, &options->period, err) ?:
									   check_rate(options, err);
}

static void take_stacks(void *target)
{
	struct capture_options *options = target;

	options->call_graph = options->call_graph ?: CALL_GRAPH_AUTO;
}

static int parse_call_graph(const char *text, void *target, struct error *err)
{
	static const char sized[] = "dwarf,";
	struct capture_options *options = target;
	u64 size = 0;

	if (strcmp(text, "fp") == 0) {
		options->call_graph = CALL_GRAPH_FP;
		return 0;
	}
	if (strncmp(text, sized, strlen(sized)) == 0) {
		if (parse_size(text + strlen(sized), 1, &size, err))
			return -1;
	} else if (strcmp(text, "dwarf") != 0) {
		return fail_usage(err, "'%s' is neither fp nor dwarf", text);
	}
	if (size > USER_STACK_MAX)
		return fail_usage(err, "a sample holds at most %d bytes of stack", USER_STACK_MAX);
	options->call_graph = CALL_GRAPH_DWARF;
	options->user_stack_size = ROUND_UP(size, 8);
	return 0;
}

static int parse_ring_size(const char *text, void *target, struct error *err)
{
	u64 *size = target;

	if (parse_size(text, sysconf(_SC_PAGESIZE), size, err))
		return -1;
	return *size > RING_SIZE_MAX ? fail_usage(err, "the largest ring is 1G") : 0;
}

void declare_capture_options(struct syntax *syntax, struct capture_options *options)
{
	struct target_options *target = &options->target;

	syntax->command = &target->command;
	option_group(syntax, GROUP_TARGET,
		     "Target (by default COMMAND, or else the whole system):");
	option_ranges(syntax, "pid", 'p', "PIDS", &target->pids, BTL_MAX_PIDS,
		      "Trace these processes, with their threads and descendants");
	option_flag(syntax, "no-inherit", 0, &target->no_inherit,
		    "Leave out the child processes of COMMAND or of -p");
	option_text(syntax, "cgroup", 0, "PATH", &target->cgroup,
		    "Trace this cgroup (version 2), and those below it");
	option_flag(syntax, "all-cpus", 'a', &target->everything, "Trace the whole system");
	option_ranges(syntax, "cpu", 'C', "CPUS", &target->cpus, MAX_CPUS - 1,
		      "Trace only these CPUs: 0,2-3");
	option_flag(syntax, "include-self", 0, &target->include_self,
		    "Do not leave out the tool's own activity");
	option_add_premise(syntax, WITH_TOOL_IN_TARGET);

	option_group(syntax, GROUP_RUN, "The run:");
	option_parsed(syntax, "duration", 0, "DURATION", parse_run_time, &options->duration_ns,
		      "Stop after this long: 500ms, 10s");
	option_parsed(syntax, "interval", 0, "DURATION", parse_interval, &options->interval_ns,
		      "Print each interval's aggregates, not one total");
	option_add_premise(syntax, WITH_AGGREGATES);
	option_flag(syntax, "cost", 0, &options->cost, "Report each BPF program's runs and time");
	option_add_premise(syntax, WITH_SCRIPT);

	option_group(syntax, GROUP_CAPTURE, "Sampling:");
	option_parsed(syntax, "event", 'e', "EVENTS", parse_events, &options->events,
		      "Sample these, by perf's names: cycles:u,sched:sched_switch");
	option_parsed(syntax, "freq", 'F', "HZ", parse_frequency, options,
		      "Take HZ samples a second; without -e, of cycles or else cpu-clock");
	option_parsed(syntax, "count", 'c', "PERIOD", parse_period, options,
		      "Sample once in this many events");
	option_action(syntax, NULL, 'g', take_stacks, options,
		      "Take whole call stacks, on samples and on script events");
	option_add_premise(syntax, WITH_STACK_TAKERS);
	option_parsed(syntax, "call-graph", 0, "fp|dwarf[,SIZE]", parse_call_graph, options,
		      "Take stacks by one method: frame pointers, or a copy of SIZE bytes (8192)");
	option_add_premise(syntax, WITH_STACK_TAKERS);
	option_parsed(syntax, "mmap-pages", 'm', "SIZE", parse_ring_size, &options->ring_size,
		      "Size the ring of each CPU: 64K, 4M, or a number of pages");
}
