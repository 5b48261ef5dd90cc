/* The options of the flight recorder. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/create.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "capture/flight/recorder.h"
#include "cli/live.h"

#define KEEP_SIZE_LEAST (1 << 20)
#define MAX_DUMPS_MOST 100000

static int parse_time(const char *text, void *target, struct error *err)
{
	return parse_duration(text, target, err);
}

static int parse_keep_size(const char *text, void *target, struct error *err)
{
	const u64 memory = (u64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	u64 *size = target;

	if (parse_size(text, 1, size, err))
		return -1;
	if (*size < KEEP_SIZE_LEAST)
		return fail_usage(err, "%s is too little: give 1M or more", text);
	return *size > memory ? fail_usage(err, "%s is more than this machine's memory", text) : 0;
}

void declare_flight_options(struct syntax *syntax, struct flight_options *options)
{
	option_group(syntax, GROUP_FLIGHT, "The flight recorder:");
	option_parsed(syntax, "keep-last", 0, "DURATION", parse_time, &options->keep_ns,
		      "Keep this much of the recording in memory, and write it to FILE.TIMESTAMP "
		      "only on a trigger, such as SIGUSR2 or dump()");
	option_add_premise(syntax, WITH_RECORDING);
	option_parsed(syntax, "keep-size", 0, "SIZE", parse_keep_size, &options->keep_size,
		      "The same, by size; with --keep-last, the most memory to take (256M)");
	option_add_premise(syntax, WITH_RECORDING);
	option_list(syntax, "dump-on", 0, "EVENT", &options->triggers,
		    "Make this event of a script, or this tracepoint, a trigger");
	option_add_premise(syntax, WITH_FLIGHT_RECORDER);
	option_parsed(syntax, "dump-after", 0, "DURATION", parse_time, &options->after_ns,
		      "Also keep this much of what follows a trigger");
	option_add_premise(syntax, WITH_FLIGHT_RECORDER);
	option_count(syntax, "max-dumps", &options->max_dumps, MAX_DUMPS_MOST,
		     "Keep only the newest N dumps of this run (10)");
	option_add_premise(syntax, WITH_FLIGHT_RECORDER);
	option_group(syntax, GROUP_COMMAND, NULL);
}

static int check_stem(const char *path, struct error *err)
{
	struct stat status;

	if (!is_standard_output(path) && (stat(path, &status) || S_ISREG(status.st_mode)) &&
	    *basename(path))
		return 0;
	fail_usage(err, "each dump is a file of its own, FILE.TIMESTAMP, and %s is no file", path);
	return error_hint(err, "give a name such as /var/tmp/stall.data");
}

int settle_flight_options(struct live_options *live, struct error *err)
{
	struct flight_options *options = &live->flight;
	const bool is_on = options->keep_ns || options->keep_size;

	if (premises_check(&live->premises,
			   PREMISE_IF(!live->recording.path, WITH_RECORDING) |
				   PREMISE_IF(!is_on, WITH_FLIGHT_RECORDER),
			   err))
		return -1;
	if (!is_on)
		return 0;
	options->keep_size = options->keep_size ?: KEEP_SIZE_DEFAULT;
	options->max_dumps = options->max_dumps ?: MAX_DUMPS_DEFAULT;
	live->capture.checkpoint_ns = recorder_checkpoint_ns(options);
	vec_for_each(name, &options->triggers)
		if (strchr(*name, ':') && !starts_with(*name, "bpf:"))
			vec_push(&live->capture.trigger_tracepoints, *name);
	return check_stem(live->recording.path, err);
}
