/* The options that join samples with spans. */
#include "base/text/units.h"
#include "cli/options/options.h"

static int parse_scope(const char *text, void *target, struct error *err)
{
	static const char *const names[] = { "thread", "cpu", "all" };
	enum span_scope *scope = target;

	for (*scope = 0; *scope < ARRAY_SIZE(names); ++*scope)
		if (!strcmp(text, names[*scope]))
			return 0;
	return fail_usage(err, "'%s' is none of thread, cpu and all", text);
}

static int parse_window(const char *text, void *target, struct error *err)
{
	u64 *ns = target;

	if (parse_duration(text, ns, err))
		return -1;
	return *ns > SPAN_WINDOW_MAX_NS ? fail_usage(err, "the window is at most 1h") : 0;
}

static int check_spans(const void *checked, struct error *err)
{
	const struct span_options *spans = checked;

	if (!spans->during && (spans->scope || spans->window_ns))
		return fail_usage(err, "--span-%s needs --during",
				  spans->scope ? "scope" : "window");
	if (!spans->off_cpu || spans->scope == SCOPE_THREAD)
		return 0;
	fail_usage(err, "--off-cpu accounts for the time of a span's own thread");
	return error_hint(err, "leave out either it or --span-scope");
}

static int parse_during(const char *event, void *target, struct error *err)
{
	struct span_options *spans = target;

	(void)err;
	spans->during = true;
	spans->event = event;
	return 0;
}

static int parse_slowest(const char *text, void *target, struct error *err)
{
	struct span_options *spans = target;
	u64 count;

	if (parse_unsigned(text, 1, SLOWEST_MAX, &count, err))
		return -1;
	spans->slowest = count;
	spans->during = true;
	return 0;
}

static void add_off_cpu(void *target)
{
	struct span_options *spans = target;

	spans->off_cpu = true;
}

/* Under `latency`, --off-cpu means the time inside the timed calls. */
static void add_off_cpu_in_calls(void *target)
{
	struct span_options *spans = target;

	spans->off_cpu = spans->during = true;
}

static void add_wakers(void *target)
{
	struct span_options *spans = target;

	spans->wakers = spans->off_cpu = true;
}

static void add_wakers_in_calls(void *target)
{
	add_wakers(target);
	add_off_cpu_in_calls(target);
}

static void declare_common_options(struct syntax *syntax, struct span_options *options,
				   bool in_calls)
{
	syntax->check = check_spans;
	syntax->checked = options;
	option_group(syntax, GROUP_SPANS, "Why the slow ones were slow:");
	option_parsed(syntax, "span-scope", 0, "SCOPE", parse_scope, &options->scope,
		      "Whose samples a span takes: its thread (the default), its cpu, or all");
	option_parsed(syntax, "span-window", 0, "DURATION", parse_window, &options->window_ns,
		      "How long samples wait for their span to end (5s)");
	option_action(syntax, "off-cpu", 0, in_calls ? add_off_cpu_in_calls : add_off_cpu, options,
		      "Add the time spent blocked or waiting for a CPU; weights become times");
	option_action(syntax, "wakers", 0, in_calls ? add_wakers_in_calls : add_wakers, options,
		      "As --off-cpu, and go on from each blocked stack into what its waker did");
	option_add_premise(syntax, FORMAT_WITH_SUMS);
	option_parsed(syntax, "slowest", 0, "N", parse_slowest, options,
		      "Report the N longest spans, and the critical path of each");
}

void declare_span_options(struct syntax *syntax, struct span_options *options)
{
	declare_common_options(syntax, options, false);
	option_parsed(syntax, "during", 0, "EVENT", parse_during, options,
		      "Keep only the samples inside the spans of EVENT");
}

void declare_latency_span_options(struct syntax *syntax, struct span_options *options)
{
	declare_common_options(syntax, options, true);
	option_flag(syntax, "during", 0, &options->during,
		    "Keep only the samples inside the slow calls");
}
