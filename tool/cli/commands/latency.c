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

struct latency_options {
	struct live_options live;
	struct script_source source;
	const char *function;
	u64 threshold_ns;
	bool has_threshold;
};

static int choose_program(const char *per, void *target, struct error *err)
{
	struct script_source *source = target;

	if (!strcmp(per, "comm"))
		*source = BUILT_IN_SCRIPT("latency", latency_per_comm);
	else if (!strcmp(per, "process"))
		*source = BUILT_IN_SCRIPT("latency", latency_per_process);
	else
		return fail_usage(err, "expected comm or process, not %s", per);
	return 0;
}

static int parse_threshold(const char *text, void *target, struct error *err)
{
	struct latency_options *options = target;

	options->has_threshold = true;
	options->threshold_ns = 0;
	return strcmp(text, "0") == 0 ? 0 : parse_duration(text, &options->threshold_ns, err);
}

static int refuse_second_function(const char *word, void *context, struct error *err)
{
	const struct latency_options *options = context;

	fail_usage(err, "latency times one function, and a command goes after --");
	return error_hint(err, PROGRAM_NAME " latency %s -- %s", options->function, word);
}

static void parse_latency_options(int argc, char **argv, struct latency_options *options)
{
	struct live_options *live = &options->live;
	struct syntax syntax = {
		.usage = "FUNCTION [-- COMMAND]",
		.doc = "Show how long the calls of a function take. FUNCTION is a kernel function, "
		       "syscall:NAME, or PATH:SYMBOL.\v"
		       "Examples:\n"
		       "  bpftrace-lite latency vfs_read --duration 10s\n"
		       "  bpftrace-lite latency syscall:fsync --per comm --threshold 10ms\n"
		       "  bpftrace-lite latency libc:malloc -- ls",
		.operand = &options->function,
		.parse_operand = refuse_second_function,
		.context = options,
		.premises = &live->premises,
	};

	option_parsed(&syntax, "per", 0, "comm|process", choose_program, &options->source,
		      "Keep a histogram for each command name or process");
	option_parsed(
		&syntax, "threshold", 0, "DURATION", parse_threshold, options,
		"Also put each call that takes this long on the timeline, as a span of the event "
		"slow_call; 0 for every call");
	declare_capture_options(&syntax, &live->capture);
	declare_built_in_options(&syntax, &live->script);
	declare_function_options(&syntax, &live->script.probes);
	declare_latency_span_options(&syntax, &live->display.timeline.spans);
	declare_view_options(&syntax, &live->display);
	syntax_parse(&syntax, argc, argv);
}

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
	live->script.probes.joins_calls = spans->during && spans->scope == SCOPE_THREAD;
	live->script.probes.times_only = !emits || !shows_addresses(live);
	live->script.probes.ignores_result = !emits;
	live->scripts_are_silent = !emits;
	if (emits)
		vec_push(&live->script.settings, threshold);
	live->display.view.hide_bpf_events |= !(live->display.view.shown & SHOW_BPF);
	return live_run(live);
}

int command_latency(int argc, char **argv)
{
	struct latency_options options = { .source = BUILT_IN_SCRIPT("latency", latency) };
	struct error err;

	parse_latency_options(argc, argv, &options);
	if (check_function(options.function, &err))
		return report_error(&err);
	return run_latency(&options);
}
