/* The options that choose whom to trace, and what to sample. */
#include <linux/types.h>
#include <bpftrace-lite/abi.h>
#include <limits.h>
#include <unistd.h>

#include "base/text/units.h"
#include "capture/options.h"
#include "cli/command.h"
#include "cli/options/options.h"

#define RING_SIZE_MAX (1ULL << 30)
#define INTERVAL_MIN_NS NS_PER_MS
#define USER_STACK_DEFAULT 8192
#define USER_STACK_MAX 65528

enum {
	OPT_CGROUP = LONG_OPTION,
	OPT_DURATION,
	OPT_INCLUDE_SELF,
	OPT_INTERVAL,
	OPT_COST,
	OPT_CALL_GRAPH,
};

static const struct argp_option target_options[] = {
	{ NULL, 0, NULL, 0,
	  "Target (by default COMMAND, or else the whole system):", GROUP_TARGET },
	{ "pid", 'p', "PIDS", 0, "Trace these processes, with their threads and later children",
	  0 },
	{ "cgroup", OPT_CGROUP, "PATH", 0, "Trace this cgroup (version 2), and those below it", 0 },
	{ "all-cpus", 'a', NULL, 0, "Trace the whole system", 0 },
	{ "cpu", 'C', "CPUS", 0, "Trace only these CPUs: 0,2-3", 0 },
	{ "include-self", OPT_INCLUDE_SELF, NULL, 0, "Do not leave out the tool's own activity",
	  0 },
	{ NULL, 0, NULL, 0, "The run:", GROUP_RUN },
	{ "duration", OPT_DURATION, "DURATION", 0, "Stop after this long: 500ms, 10s", 0 },
	{ "interval", OPT_INTERVAL, "DURATION", 0,
	  "Print each interval's aggregates, not one total", 0 },
	{ "cost", OPT_COST, NULL, 0, "Report each BPF program's runs and time", 0 },
	{},
};

static int parse_interval(const char *text, u64 *ns, struct error *err)
{
	if (parse_duration(text, ns, err))
		return -1;
	return *ns < INTERVAL_MIN_NS ? fail_usage(err, "the shortest interval is 1ms") : 0;
}

static error_t parse_target(int key, char *value, struct argp_state *state)
{
	struct capture_options *options = state->input;
	struct error err;
	int failed = 0;

	switch (key) {
	case 'p':
		failed = parse_ranges(value, BTL_MAX_PIDS, &options->target.pids, &err);
		break;
	case OPT_CGROUP:
		options->target.cgroup = value;
		break;
	case 'a':
		options->target.everything = true;
		break;
	case 'C':
		failed = parse_ranges(value, MAX_CPUS - 1, &options->target.cpus, &err);
		break;
	case OPT_INCLUDE_SELF:
		options->target.include_self = true;
		break;
	case OPT_DURATION:
		failed = parse_duration(value, &options->duration_ns, &err);
		break;
	case OPT_INTERVAL:
		failed = parse_interval(value, &options->interval_ns, &err);
		break;
	case OPT_COST:
		options->cost = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	if (failed)
		reject_option(state, key, &err);
	return 0;
}

const struct argp target_argp = { .options = target_options, .parser = parse_target };

static const struct argp_option sampling_options[] = {
	{ NULL, 0, NULL, 0, "Sampling:", GROUP_CAPTURE },
	{ "event", 'e', "EVENTS", 0, "Sample these, by perf's names: cycles:u,sched:sched_switch",
	  0 },
	{ "freq", 'F', "HZ", 0, "Take HZ samples a second; without -e, of cycles or else cpu-clock",
	  0 },
	{ "count", 'c', "PERIOD", 0, "Sample once in this many events", 0 },
	{ NULL, 'g', NULL, 0, "Take call stacks, on samples and on script events", 0 },
	{ "call-graph", OPT_CALL_GRAPH, "fp|dwarf[,SIZE]", 0,
	  "Take stacks by frame pointers, or by unwinding SIZE bytes of user stack (8192)", 0 },
	{ "mmap-pages", 'm', "SIZE", 0, "Size the ring of each CPU: 64K, 4M, or a number of pages",
	  0 },
	{},
};

static int parse_call_graph(const char *text, struct capture_options *options, struct error *err)
{
	static const char sized[] = "dwarf,";
	u64 size = USER_STACK_DEFAULT;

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

static int parse_ring_size(const char *text, u64 *size, struct error *err)
{
	if (parse_size(text, sysconf(_SC_PAGESIZE), size, err))
		return -1;
	return *size > RING_SIZE_MAX ? fail_usage(err, "the largest ring is 1G") : 0;
}

static error_t parse_sampling(int key, char *value, struct argp_state *state)
{
	struct capture_options *options = state->input;
	struct error err;
	int failed = 0;

	switch (key) {
	case 'e':
		vec_push(&options->events, value);
		break;
	case 'F':
		failed = parse_unsigned(value, 1, INT_MAX, &options->frequency, &err);
		break;
	case 'c':
		failed = parse_unsigned(value, 1, INT64_MAX, &options->period, &err);
		break;
	case 'g':
		options->call_graph = options->call_graph ?: CALL_GRAPH_FP;
		break;
	case OPT_CALL_GRAPH:
		failed = parse_call_graph(value, options, &err);
		break;
	case 'm':
		failed = parse_ring_size(value, &options->ring_size, &err);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	if (!failed && options->frequency && options->period)
		failed =
			fail_usage(&err, "give either a frequency (-F) or a period (-c), not both");
	if (failed)
		reject_option(state, key, &err);
	return 0;
}

const struct argp sampling_argp = { .options = sampling_options, .parser = parse_sampling };
