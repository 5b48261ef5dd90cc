/* The options that join samples with spans. */
#include "base/text/units.h"
#include "cli/command.h"
#include "cli/options/options.h"

enum {
	OPTION_DURING = LONG_OPTION,
	OPTION_SCOPE,
	OPTION_WINDOW,
	OPTION_OFF_CPU,
	OPTION_SLOWEST,
};

#define SPAN_OPTIONS(event, during_doc)                                                            \
	{                                                                                          \
		{ .doc = "Why the slow ones were slow:", .group = GROUP_SPANS },                   \
			{ "during", OPTION_DURING, event, .doc = (during_doc) },                   \
			{ "span-scope", OPTION_SCOPE, "SCOPE",                                     \
			  .doc = "Whose samples a span takes: its thread (the default), its cpu, " \
				 "or all" },                                                       \
			{ "span-window", OPTION_WINDOW, "DURATION",                                \
			  .doc = "How long samples wait for their span to end (5s)" },             \
			{ "off-cpu", OPTION_OFF_CPU,                                               \
			  .doc = "Add the time spent blocked or waiting for a CPU; weights "       \
				 "become times" },                                                 \
			{ "slowest", OPTION_SLOWEST, "N",                                          \
			  .doc = "Report the N longest spans, and where their time went" },        \
		{                                                                                  \
		}                                                                                  \
	}

static int parse_scope(const char *text, enum span_scope *scope, struct error *err)
{
	static const char *const names[] = { "thread", "cpu", "all" };

	for (*scope = 0; *scope < ARRAY_SIZE(names); ++*scope)
		if (!strcmp(text, names[*scope]))
			return 0;
	return fail_usage(err, "'%s' is none of thread, cpu and all", text);
}

static int parse_window(const char *text, u64 *ns, struct error *err)
{
	if (parse_duration(text, ns, err))
		return -1;
	return *ns > SPAN_WINDOW_MAX_NS ? fail_usage(err, "the window is at most 1h") : 0;
}

static int check_spans(const struct span_options *spans, struct error *err)
{
	if (!spans->during && (spans->scope || spans->window_ns))
		return fail_usage(err, "--span-%s needs --during",
				  spans->scope ? "scope" : "window");
	if (!spans->off_cpu || spans->scope == SCOPE_THREAD)
		return 0;
	fail_usage(err, "--off-cpu accounts for the time of a span's own thread");
	return error_hint(err, "leave out either it or --span-scope");
}

static error_t parse_span_option(int key, char *arg, struct argp_state *state)
{
	struct span_options *spans = &((struct display_options *)state->input)->timeline.spans;
	struct error err;
	u64 count = 0;
	int result = 0;

	switch (key) {
	case OPTION_DURING:
		spans->during = true;
		spans->event = arg;
		break;
	case OPTION_SCOPE:
		result = parse_scope(arg, &spans->scope, &err);
		break;
	case OPTION_WINDOW:
		result = parse_window(arg, &spans->window_ns, &err);
		break;
	case OPTION_OFF_CPU:
		spans->off_cpu = true;
		break;
	case OPTION_SLOWEST:
		result = parse_unsigned(arg, 1, SLOWEST_MAX, &count, &err);
		spans->slowest = count;
		spans->during = true;
		break;
	case ARGP_KEY_SUCCESS:
		result = check_spans(spans, &err);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	if (result)
		reject_option(state, key, &err);
	return 0;
}

/* Under `latency`, --off-cpu means the time inside the timed calls. */
static error_t parse_latency_option(int key, char *arg, struct argp_state *state)
{
	if (key == OPTION_OFF_CPU)
		parse_span_option(OPTION_DURING, NULL, state);
	return parse_span_option(key, arg, state);
}

const struct argp spans_argp = {
	.options = (const struct argp_option[])SPAN_OPTIONS(
		"EVENT", "Keep only the samples inside the spans of EVENT"),
	.parser = parse_span_option,
};

const struct argp latency_spans_argp = {
	.options = (const struct argp_option[])SPAN_OPTIONS(
		NULL, "Keep only the samples inside the slow calls"),
	.parser = parse_latency_option,
};
