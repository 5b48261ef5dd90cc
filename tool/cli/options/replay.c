/* The options of perf script whose letters or names mean something else in a live run. */
#include "base/alloc.h"
#include "base/text/units.h"
#include "bpftrace-lite/abi.h"
#include "cli/options/options.h"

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

int parse_times(const char *text, void *target, struct error *err)
{
	struct timeline_filter *filter = target;
	const char *rest = parse_seconds(text, &filter->from_time);

	filter->until_time = 0;
	if (rest && *rest == ',')
		rest = parse_seconds(rest + 1, &filter->until_time);
	if (!rest || *rest || !*text) {
		fail_usage(err, "'%s' is not a range of time", text);
		return error_hint(err, "give START,STOP in seconds, such as 5312.1,5312.25");
	}
	if (filter->until_time && filter->until_time < filter->from_time)
		return fail_usage(err, "'%s' stops before it starts", text);
	return 0;
}

int parse_names(const char *text, void *list, struct error *err)
{
	char *rest;

	if (!text[strspn(text, ",")])
		return fail_usage(err, "the list of names is empty");
	rest = xstrdup(text);
	for (const char *name; (name = strsep(&rest, ","));)
		if (*name)
			vec_push((string_list *)list, name);
	return 0;
}

void declare_replay_options(struct syntax *syntax, struct display_options *options)
{
	struct timeline_filter *filter = &options->timeline.filter;

	option_group(syntax, GROUP_COMMAND, NULL);
	option_parsed(syntax, NULL, 'F', "LIST", parse_columns, &options->view.columns,
		      "The same as --fields");
	option_flag(syntax, NULL, 'G', &options->view.hide_call_graph,
		    "The same as --hide-call-graph");

	option_group(syntax, GROUP_TARGET, "Filters:");
	option_parsed(syntax, "comms", 'c', "NAMES", parse_names, &filter->comms,
		      "Show only the tasks of these names");
	option_add_premise(syntax, WITH_TASK_EVENTS);
	option_ranges(syntax, "pid", 0, "PIDS", &filter->pids, BTL_MAX_PIDS,
		      "Show only these processes");
	option_add_premise(syntax, WITH_TASK_EVENTS);
	option_ranges(syntax, "tid", 0, "TIDS", &filter->tids, BTL_MAX_PIDS,
		      "Show only these threads");
	option_add_premise(syntax, WITH_TASK_EVENTS);
	option_ranges(syntax, "cpu", 'C', "CPUS", &filter->cpus, MAX_CPUS - 1,
		      "Show only these CPUs: 0,2-5");
	option_add_premise(syntax, WITH_TASK_EVENTS);
	option_add_premise(syntax, WITH_CPUS);
	option_parsed(syntax, "time", 0, "START,STOP", parse_times, filter,
		      "Show only this range, in seconds as printed; either end may be left out");
}
