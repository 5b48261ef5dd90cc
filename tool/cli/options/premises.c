#include "cli/options/premises.h"

#include <stdio.h>

static const struct {
	const char *lack, *way_out;
} refusals[PREMISES] = {
	[WITH_VIEW] = { "--header-only prints no records", "--header prints both" },
	[WITH_RECORDING] = { "there is no recording", "add --record FILE" },
	[WITH_FLIGHT_RECORDER] = { "nothing is kept in memory for a dump",
				   "add --keep-last DURATION" },
	[WITH_SCRIPT] = { "no script is used", "name a script, or leave the option out" },
	[WITH_SOURCE] = { "no script is compiled here",
			  "give it with the script's source; --set changes a compiled script" },
	[WITH_KERNEL_TYPES] = { "no script is compiled here, or loaded on a kernel without BTF",
				"give it with the script's source" },
	[WITH_KERNEL_FUNCTIONS] = { "no probe is on a kernel function", "leave it out" },
	[WITH_UPROBES] = { "no probe is in user space", "leave it out" },
	[WITH_TOOL_IN_TARGET] = { "only the command is traced", "add -a" },
	[WITH_AGGREGATES] = { "there are no aggregates",
			      "`profile` counts samples, and a script can use COUNT() or HIST()" },
	[WITH_TWO_PROBES] = { "a function is timed to its return",
			      "give START..END, or leave it out" },
	[WITH_SLOW_CALLS] = { "no span is shown or recorded",
			      "add --threshold or --slowest, with --format text, json or trace" },
	[WITH_STACK_TAKERS] = { "there are no samples or events to take stacks at",
				"sample with -F HZ, give `latency` a --threshold, or key an "
				"aggregate by full_stack()" },
	[WITH_STACKS] = { "no stacks are shown", "capture them with -g" },
	[WITH_TASK_EVENTS] = { "there are only aggregates, which filters do not apply to",
			       "narrow the target when recording" },
	[WITH_TIMES] = { "no times are shown", "add --interval, or use --format json" },
	[WITH_CPUS] = { "the samples do not hold their CPU",
			"perf record adds it when given --sample-cpu" },
	[WITH_SWITCHES] = { "the recording has no context switches",
			    "make it with `record --off-cpu`" },
	[WITH_METRICS] = { "there are no metrics", "add --listen, or use --format prometheus" },
	[FORMAT_WITH_KEYS] = { "this format takes all the keys", "use --format text or json" },
	[FORMAT_WITH_SUMS] = { "this format does not add up stacks",
			       "use --format flamegraph, folded or pprof; --slowest and --format "
			       "trace show wakers anyway" },
	[FORMAT_WITH_TIMES] = { "this format has no times", "use --format text, json or trace" },
	[FORMAT_WITH_LOADS] = { "this format does not show such records",
				"use --format text, json or trace" },
	[FORMAT_WITH_RECORDS] = { "this format does not show such records",
				  "use --format text or json" },
};

void premises_note(struct premises *premises, u32 set, const char *name, int letter)
{
	for (u32 i = 0; i < PREMISES; i++) {
		char *option = premises->option[i];

		if (!(set & PREMISE(i)) || *option)
			continue;
		if (name)
			snprintf(option, sizeof(premises->option[i]), "--%s", name);
		else
			snprintf(option, sizeof(premises->option[i]), "-%c", letter);
	}
}

int premises_check(const struct premises *premises, u32 unmet, struct error *err)
{
	for (u32 i = 0; i < PREMISES; i++) {
		if (!(unmet & PREMISE(i)) || !*premises->option[i])
			continue;
		fail_usage(err, "%s would have no effect: %s", premises->option[i],
			   refusals[i].lack);
		return error_hint(err, "%s", refusals[i].way_out);
	}
	return 0;
}
