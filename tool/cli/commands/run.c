#include "cli/command.h"
#include "cli/display.h"
#include "cli/live.h"

static int check_options(const struct live_options *options, struct error *err)
{
	struct capture_options wanted = options->capture;
	const struct capture_options *capture = &wanted;

	display_wants(&options->display, &wanted);
	if (options->sources.count || capture->events.count || capture->frequency ||
	    capture->period || capture->call_graph != CALL_GRAPH_NONE ||
	    options->display.view.shown || options->flight.triggers.count)
		return 0;
	fail_usage(err, "nothing to trace");
	return error_hint(err, "name a script or a built-in tool, give one with -x, or sample with "
			       "-F HZ or -e EVENT");
}

int command_run(int argc, char **argv)
{
	static struct live_options options;
	struct syntax syntax = {
		.doc = "Trace live, and print script events, samples and tracepoints as one "
		       "timeline. A SCRIPT is a .c, a .o, - for standard input, or the name of a "
		       "built-in tool (`list --tools`); `run SCRIPT --help` lists its options."
		       "\vExamples:\n"
		       "  bpftrace-lite run opened_files -- ls          # a built-in tool\n"
		       "  bpftrace-lite run -x 'sched:sched* { count(hits, probe()); }' --duration "
		       "5s\n"
		       "  bpftrace-lite run reads.c --set min_us=500    # the whole system\n"
		       "  bpftrace-lite run reads.c -F 99 -g -p 1234    # with samples and stacks\n"
		       "  bpftrace-lite run -e sched:sched_switch -- ls # no script at all",
	};
	struct error err;

	declare_record_option(&syntax, &options);
	declare_live_options(&syntax, &options);
	declare_span_options(&syntax, &options.display.timeline.spans);
	declare_view_options(&syntax, &options.display);
	declare_watching_options(&syntax, &options.display);
	parse_live_options(&syntax, argc, argv, &options);
	return check_options(&options, &err) ? report_error(&err) : live_run(&options);
}
