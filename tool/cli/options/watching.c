/* The options that show a live run as it goes: --listen and --watch. */
#include <unistd.h>

#include "base/files/create.h"
#include "cli/live.h"
#include "views/terminal.h"

#define REFRESH_NS NS_PER_SECOND

/* Replacing a file makes most filesystems write it out, which a trace of the disks would see. */
#define FILE_REFRESH_NS (10 * NS_PER_SECOND)

static int parse_address(const char *text, void *address, struct error *err)
{
	return listen_address_parse(text, address, err);
}

void declare_watching_options(struct syntax *syntax, struct display_options *options)
{
	option_group(syntax, GROUP_VIEW, NULL);
	option_parsed(syntax, "listen", 0, "[HOST]:PORT", parse_address, &options->listen.address,
		      "Serve /metrics for Prometheus and /debug/pprof/profile, "
		      "on loopback unless HOST is given");
	option_flag(syntax, "watch", 0, &options->watch,
		    "Redraw each interval's aggregates, or the busiest functions, in place");
	option_add_premise(syntax, WITH_AGGREGATES);
}

static int check_screen(const struct view_options *view, struct error *err)
{
	if (view->name && strcmp(view->name, "text") != 0) {
		fail_usage(err, "--watch draws text, not %s", view->name);
		return error_hint(err, "add --record FILE, and make that from it with `script`");
	}
	if ((!view->path || is_standard_output(view->path)) && terminal_can_redraw(STDOUT_FILENO))
		return 0;
	fail_usage(err, "--watch needs its output to be a terminal that can be redrawn");
	return error_hint(err, "--interval 1s prints one interval after another");
}

int settle_watching(struct live_options *options, struct error *err)
{
	struct display_options *display = &options->display;
	struct view_options *view = &display->view;
	struct capture_options *capture = &options->capture;
	const bool listens = *display->listen.address.host;
	const bool rewrites_file =
		view_traits(view)->metrics && view->path && !is_standard_output(view->path);

	if (display->watch && check_screen(view, err))
		return -1;
	if (!listens && !display->watch && !rewrites_file)
		return 0;
	display->listen.prints_too = view->name || view->path || display->watch;
	capture->interval_ns = capture->interval_ns		 ?:
				       listens || display->watch ? REFRESH_NS :
								   FILE_REFRESH_NS;
	capture->is_watched = true;
	view->refresh_ns = capture->interval_ns;
	return 0;
}
