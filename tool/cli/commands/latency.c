/* `latency`: a histogram of a function's calls, or of the time between two probes. */
#include "base/alloc.h"
#include "base/embed.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "capture/target/child.h"
#include "cli/command.h"
#include "cli/display.h"
#include "cli/commands/latency_label.h"
#include "cli/live.h"
#include "probes/spelling/functions.h"
#include "views/registry.h"

EMBED_PROG(latency);
EMBED_PROG(latency_per_comm);
EMBED_PROG(latency_per_process);
EMBED_PROG(latency_each);
EMBED_PROG(latency_each_per_comm);
EMBED_PROG(latency_each_per_process);

/* With a label each has over 1 KiB, which is set aside at the start. */
#define LABELLED_CALLS "calls=8192"

struct latency_options {
	struct live_options live;
	struct script_source source;
	const char *program;  /* the name of that in progs/ */
	const char *function; /* or START..END */
	const char *label, *abandon_on;
	enum {
		PER_NOTHING,
		PER_COMM,
		PER_PROCESS
	} per;
	u64 threshold_ns;
	bool has_threshold;
};

#define USE_PROGRAM(options, name) \
	((options)->source = BUILT_IN_SCRIPT("latency", name), (options)->program = #name)

static void choose_program(struct latency_options *options)
{
	const bool each = options->live.script.probes.per_function;

	if (options->per == PER_COMM)
		each ? USE_PROGRAM(options, latency_each_per_comm) :
		       USE_PROGRAM(options, latency_per_comm);
	else if (options->per == PER_PROCESS)
		each ? USE_PROGRAM(options, latency_each_per_process) :
		       USE_PROGRAM(options, latency_per_process);
	else
		each ? USE_PROGRAM(options, latency_each) : USE_PROGRAM(options, latency);
}

static int parse_per(const char *per, void *target, struct error *err)
{
	struct latency_options *options = target;

	if (!strcmp(per, "comm"))
		options->per = PER_COMM;
	else if (!strcmp(per, "process"))
		options->per = PER_PROCESS;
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

	fail_usage(err, "latency takes one function or pattern, and a command goes after --");
	return error_hint(err, PROGRAM_NAME " latency %s -- %s", options->function, word);
}

static void parse_latency_options(int argc, char **argv, struct latency_options *options)
{
	struct live_options *live = &options->live;
	struct syntax syntax = {
		.usage = "FUNCTION|START..END [-- COMMAND]",
		.doc = "Show how long the calls of a function take, or how long threads take from "
		       "one probe to another. FUNCTION is a kernel function, "
		       "syscall:NAME, or PATH:SYMBOL; a pattern gives a histogram for each match. "
		       "START and END may also be SYSTEM:TRACEPOINT, "
		       "or PATH:PROVIDER:USDT. What `list` prints works too.\v"
		       "Examples:\n"
		       "  bpftrace-lite latency vfs_read --duration 10s\n"
		       "  bpftrace-lite latency syscall:fsync --per comm --threshold 10ms\n"
		       "  bpftrace-lite latency libc:malloc -- ls\n"
		       "  bpftrace-lite latency 'redis-server:*Command' --sort p99 -p PID\n"
		       "  bpftrace-lite latency postgres:postgresql:query__start..query__done \\\n"
		       "      --label 'user_str(arg0)' --threshold 100ms -p PID",
		.operand = &options->function,
		.parse_operand = refuse_second_function,
		.context = options,
		.premises = &live->premises,
	};

	option_text(&syntax, "label", 0, "EXPR", &options->label,
		    "Give each span this string or number from its start, such as user_str(arg0). "
		    "It is C, and needs clang");
	option_add_premise(&syntax, WITH_SLOW_CALLS);
	option_text(&syntax, "abandon-on", 0, "PROBE", &options->abandon_on,
		    "Drop a thread's span here, where it is known not to reach END");
	option_add_premise(&syntax, WITH_TWO_PROBES);
	option_parsed(&syntax, "per", 0, "comm|process", parse_per, options,
		      "Keep a histogram for each command name or process");
	option_parsed(
		&syntax, "threshold", 0, "DURATION", parse_threshold, options,
		"Also put each call that takes this long on the timeline, as a span of the event "
		"slow_call; 0 for every call");
	declare_record_option(&syntax, live);
	declare_capture_options(&syntax, &live->capture);
	declare_built_in_options(&syntax, &live->script);
	declare_function_options(&syntax, &live->script.probes);
	declare_latency_span_options(&syntax, &live->display.timeline.spans);
	declare_view_options(&syntax, &live->display);
	declare_watching_options(&syntax, &live->display);
	syntax_parse(&syntax, argc, argv);
}

/* The options as they will be once the display has added what it needs. */
static struct capture_options capture_of(const struct live_options *live)
{
	struct capture_options capture = live->capture;

	display_wants(&live->display, &capture);
	return capture;
}

/* Whether the spans of slow calls will have an address or a stack. */
static bool shows_addresses(const struct live_options *live)
{
	const struct capture_options capture = capture_of(live);

	return capture.call_graph || capture.wishes.addresses;
}

static bool emits_spans(const struct latency_options *options)
{
	return options->has_threshold || options->live.display.timeline.spans.during;
}

/* --slowest goes to standard error beside a format that has no events. */
static bool shows_spans(const struct latency_options *options)
{
	const struct live_options *live = &options->live;

	return emits_spans(options) &&
	       (live->recording.path || live->display.timeline.spans.slowest ||
		view_traits(&live->display.view)->times != TIMES_NOWHERE);
}

static void aim(struct live_options *live, const char *program, const struct spelt_probe *probe)
{
	vec_push(&live->script.probes.targets,
		 xasprintf("%s=%s/%s", program, probe->kind->name, probe->target));
}

/* `program` is the one that runs on `probe`, at the beginning of each span. */
static int add_label(struct latency_options *options, const char *program,
		     const struct spelt_probe *probe, struct error *err)
{
	struct script_options *script = &options->live.script;
	AUTO(probe_variables_free) struct probe_variables variables = {};
	struct out source = {};

	if (probe_variables_declare(probe, program, options->label, &variables, err) ||
	    label_source_write(options->program, options->label, &variables, &source, err))
		return error_prefix(err, "--label");
	options->source = (struct script_source){ "latency --label", .text = out_text(&source) };
	if (variables.needs_registers && script->probes.mechanism == MECHANISM_FENTRY)
		return fail_usage(err, "--label: ctx holds registers, which fentry does not give");
	if (variables.needs_registers)
		script->probes.mechanism = MECHANISM_KPROBE;
	if (!script->map_sizes.count)
		vec_push(&script->map_sizes, LABELLED_CALLS);
	return 0;
}

static int time_function(struct latency_options *options, const struct script_host *host,
			 struct error *err)
{
	struct live_options *live = &options->live;
	const struct span_options *spans = &live->display.timeline.spans;
	struct probe_options *probes = &live->script.probes;
	AUTO_FREE char *function = function_spell(options->function, host, &probes->mechanism, err);
	AUTO_FREE char *section = NULL;
	AUTO(spelt_probe_free) struct spelt_probe entry = {};

	if (!function)
		return -1;
	vec_push(&probes->targets, xasprintf("enter=%s", function));
	vec_push(&probes->targets, xasprintf("leave=%s", function));
	probes->times_calls = true;
	probes->per_function = function_is_pattern(function, host);
	probes->joins_calls = spans->during && spans->scope == SCOPE_THREAD;
	probes->times_only = !options->label && (!emits_spans(options) || !shows_addresses(live));
	probes->ignores_result = !emits_spans(options);
	choose_program(options);
	if (!options->label)
		return 0;
	section = xasprintf("entry/%s", function);
	probe_spell(section, NULL, host, &entry);
	return add_label(options, "enter", &entry, err);
}

static bool is_same_probe(const struct spelt_probe *a, const struct spelt_probe *b)
{
	const bool are_functions = !a->file && !b->file &&
				   a->kind->family->hook != HOOK_TRACEPOINT &&
				   b->kind->family->hook != HOOK_TRACEPOINT;

	return (are_functions || a->kind->family == b->kind->family) &&
	       a->kind->flags == b->kind->flags && !strcmp(a->target, b->target);
}

/* Without the file, provider or system. */
static const char *short_name(const struct spelt_probe *probe)
{
	if (probe->kind->family == &usdt_family)
		return strrchr(probe->target, ':') + 1;
	return probe->file ? probe->target + strlen(probe->file) + 1 : basename(probe->target);
}

static int time_between(struct latency_options *options, const char *separator,
			const struct script_host *host, struct error *err)
{
	struct live_options *live = &options->live;
	AUTO_FREE char *first = xstrndup(options->function, separator - options->function);
	const char *second = separator + strlen("..");
	AUTO(spelt_probe_free) struct spelt_probe start = {}, end = {}, abandon = {};

	if (!*first || !*second)
		return fail_usage(err, "%s needs a probe on each side of the ..",
				  options->function);
	probe_spell(first, NULL, host, &start);
	probe_spell(second, &start, host, &end);
	aim(live, "start", &start);
	if (is_same_probe(&start, &end))
		vec_push(&live->script.settings, "start_also_ends=1");
	else
		aim(live, "end", &end);
	if (options->abandon_on) {
		probe_spell(options->abandon_on, &start, host, &abandon);
		if (is_same_probe(&abandon, &start) || is_same_probe(&abandon, &end))
			return fail_usage(err, "--abandon-on needs a third probe");
		aim(live, "abandon", &abandon);
	}
	live->script.probes.two_probes = xasprintf("%s..%s", short_name(&start), short_name(&end));
	live->script.probes.sees_abandoning = options->abandon_on;
	choose_program(options);
	return options->label ? add_label(options, "start", &start, err) : 0;
}

static int choose_probes(struct latency_options *options, struct error *err)
{
	const struct target_options *target = &options->live.capture.target;
	AUTO_FREE char *command =
		target->command ? child_find_program(target->command[0], err) : NULL;
	const struct script_host host = { .pids = target->pids, .command_path = command };
	const char *separator;

	if (!options->function) {
		fail_usage(err, "latency needs a function");
		return error_hint(err, "such as vfs_read, syscall:read or libc:malloc; or two "
				       "probes, as START..END");
	}
	if (target->command && !command)
		return -1;
	separator = probe_pair_separator(options->function, &host);
	if (premises_check(&options->live.premises,
			   PREMISE_IF(!separator, WITH_TWO_PROBES) |
				   PREMISE_IF(!shows_spans(options), WITH_SLOW_CALLS),
			   err))
		return -1;
	return separator ? time_between(options, separator, &host, err) :
			   time_function(options, &host, err);
}

static int run_latency(struct latency_options *options)
{
	struct live_options *live = &options->live;
	AUTO_FREE char *threshold = xasprintf("threshold_ns=%llu", options->threshold_ns);

	vec_push(&live->sources, options->source);
	live->scripts_are_silent = !emits_spans(options);
	if (emits_spans(options))
		vec_push(&live->script.settings, threshold);
	if (options->threshold_ns && capture_of(live).off_cpu)
		vec_push(&live->script.settings, "samples_calls=1");
	if (options->has_threshold)
		vec_push(&live->flight.triggers, "slow_call");
	live->capture.scripts_are_built_in = true;
	return live_run(live);
}

int command_latency(int argc, char **argv)
{
	struct latency_options options = {};
	struct error err;

	parse_latency_options(argc, argv, &options);
	if (choose_probes(&options, &err))
		return report_error(&err);
	return run_latency(&options);
}
