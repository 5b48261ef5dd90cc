/* The options of perf script whose letters or names mean something else in a live run. */
#include "base/text/units.h"
#include "bpftrace-lite/abi.h"
#include "cli/command.h"
#include "cli/options/options.h"

enum {
	OPTION_PID = LONG_OPTION,
	OPTION_TID,
	OPTION_TIME,
};

static const struct argp_option replay_options[] = {
	{ NULL, 'F', "LIST", .doc = "The same as --fields", .group = GROUP_COMMAND },
	{ NULL, 'G', .doc = "The same as --hide-call-graph" },
	{ .doc = "Filters:", .group = GROUP_TARGET },
	{ "comms", 'c', "NAMES", .doc = "Show only the tasks of these names" },
	{ "pid", OPTION_PID, "PIDS", .doc = "Show only these processes" },
	{ "tid", OPTION_TID, "TIDS", .doc = "Show only these threads" },
	{ "cpu", 'C', "CPUS", .doc = "Show only these CPUs: 0,2-5" },
	{ "time", OPTION_TIME, "START,STOP",
	  .doc = "Show only this stretch, in seconds as printed; either end may be left out" },
	{}
};

/* Reads seconds with up to nine decimals, or nothing as 0. Returns their end, or NULL. */
static const char *parse_seconds(const char *text, u64 *ns)
{
	u64 unit = NS_PER_SECOND;

	for (*ns = 0; *text >= '0' && *text <= '9'; text++)
		if (__builtin_mul_overflow(*ns, 10, ns) ||
		    __builtin_add_overflow(*ns, (*text - '0') * unit, ns))
			return NULL;
	if (*text == '.')
		for (text++; *text >= '0' && *text <= '9' && (unit /= 10); text++)
			*ns += (*text - '0') * unit;
	return text;
}

static int parse_times(const char *text, struct timeline_filter *filter, struct error *err)
{
	const char *rest = parse_seconds(text, &filter->from_time);

	filter->until_time = 0;
	if (rest && *rest == ',')
		rest = parse_seconds(rest + 1, &filter->until_time);
	if (!rest || *rest || !*text) {
		fail_usage(err, "'%s' is not a stretch of time", text);
		return error_hint(err, "give START,STOP in seconds, such as 5312.1,5312.25");
	}
	if (filter->until_time && filter->until_time < filter->from_time)
		return fail_usage(err, "'%s' stops before it starts", text);
	return 0;
}

static int parse_names(char *text, string_list *names, struct error *err)
{
	char *position;

	for (char *name = strtok_r(text, ",", &position); name;
	     name = strtok_r(NULL, ",", &position))
		vec_push(names, name);
	return names->count ? 0 : fail_usage(err, "the list of names is empty");
}

static error_t parse_replay_option(int key, char *arg, struct argp_state *state)
{
	struct display_options *options = state->input;
	struct timeline_filter *filter = &options->timeline.filter;
	struct error err;
	int result = 0;

	switch (key) {
	case 'F':
		result = columns_parse(&options->view.columns, arg, &err);
		break;
	case 'G':
		options->view.hide_call_graph = true;
		break;
	case 'c':
		result = parse_names(arg, &filter->comms, &err);
		break;
	case OPTION_PID:
	case OPTION_TID:
		result = parse_ranges(arg, BTL_MAX_PIDS,
				      key == OPTION_PID ? &filter->pids : &filter->tids, &err);
		break;
	case 'C':
		result = parse_ranges(arg, MAX_CPUS - 1, &filter->cpus, &err);
		break;
	case OPTION_TIME:
		result = parse_times(arg, filter, &err);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	if (result)
		reject_option(state, key, &err);
	return 0;
}

const struct argp replay_argp = { .options = replay_options, .parser = parse_replay_option };
