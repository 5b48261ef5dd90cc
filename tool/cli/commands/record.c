#include "cli/command.h"
#include "cli/live.h"

int command_record(int argc, char **argv)
{
	static struct live_options options = { .recording.path = "perf.data", .record_only = true };
	struct syntax syntax = {
		.doc = "Capture what `run` can into a perf.data file, which `script` and perf both "
		       "read. With no script and no event it samples cycles."
		       "\vExamples:\n"
		       "  bpftrace-lite record reads.c -F 99 -g -- ./server\n"
		       "  bpftrace-lite record reads.c -o - | perf script -i -",
	};

	option_text(&syntax, "output", 'o', "FILE", &options.recording.path,
		    "Write the recording to FILE (perf.data); - is standard output");
	option_flag(&syntax, "off-cpu", 0, &options.display.timeline.spans.off_cpu,
		    "Keep what `script --off-cpu` needs: switches, stacks, and samples at 999 Hz");
	declare_flight_options(&syntax, &options.flight);
	declare_live_options(&syntax, &options);
	parse_live_options(&syntax, argc, argv, &options);
	return live_run(&options);
}
