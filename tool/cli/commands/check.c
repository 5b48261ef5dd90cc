/* `check`: what this kernel and these privileges allow, and how to get the rest. */
#include <sys/utsname.h>

#include "base/guard.h"
#include "base/text/escape.h"
#include "cli/command.h"
#include "cli/commands/check_trials.h"
#include "kernel/privileges.h"
#include "script/explain/libbpf_log.h"

#define NAME_WIDTH 20
#define VERDICT_WIDTH 9

static const struct argp argp = {
	.doc = "Try each feature on this machine, and say how to get what is missing."
	       "\vThe exit status is 1 if no script could run.",
};

static void add_row(struct out *out, const char *name, const char *verdict, const char *text)
{
	do {
		const size_t size = strcspn(text, "\n");

		out_printf(out, "%-*s%-*s", NAME_WIDTH, name, size ? VERDICT_WIDTH : 0, verdict);
		escape_text(out, text, size);
		out_char(out, '\n');
		text += size + (text[size] == '\n');
		name = verdict = "";
	} while (*text);
}

/* Returns false if something essential is missing. */
static bool try_all(const struct trial *trial, struct out *out)
{
	bool usable = true;

	for (; trial->name; trial++) {
		AUTO(out_free) struct out found = {};
		struct error err;

		if (trial->flags & TRIAL_PRIVILEGED && !may_trace()) {
			add_row(out, trial->name, "untried", "needs privileges");
		} else if (!trial->run(&found, &err)) {
			add_row(out, trial->name, "yes", out_text(&found));
		} else {
			add_row(out, trial->name, "no", err.message);
			if (err.hint[0])
				add_row(out, "", "", err.hint);
			usable &= !(trial->flags & TRIAL_ESSENTIAL);
		}
	}
	return usable;
}

int command_check(int argc, char **argv)
{
	AUTO(out_free) struct out out = {};
	struct utsname kernel = {};
	struct error err;
	bool usable;

	parse_options(&argp, argc, argv, NULL, NULL);
	libbpf_log_start(false);
	uname(&kernel);
	out_printf(&out, "Linux %s on %s\n\n", kernel.release, kernel.machine);
	usable = try_all(machine_trials, &out);
	out_char(&out, '\n');
	usable &= try_all(probe_trials, &out);
	if (out_write(&out, STDOUT_FILENO) && errno != EPIPE) {
		fail_errno(&err, "cannot write the output");
		return report_error(&err);
	}
	return usable ? 0 : EXIT_FAILURE;
}
