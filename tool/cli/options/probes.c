/* The options that choose programs, and where and how they attach. */
#include <string.h>

#include "base/alloc.h"
#include "cli/command.h"
#include "cli/options/options.h"
#include "script/script.h"

enum {
	KEY_ONLY = LONG_OPTION,
	KEY_SKIP,
	KEY_ATTACH,
	KEY_PROBE_WITH,
	KEY_UNSAFE,
	KEY_CONFINE_UPROBES,
};

static const struct argp_option function_options[] = {
	{ NULL, 0, NULL, 0, "Probes:", GROUP_PROBES },
	{ "probe-with", KEY_PROBE_WITH, "kprobe|fentry", 0,
	  "Reach kernel functions this way, where either would do", GROUP_PROBES },
	{ "confine-uprobes", KEY_CONFINE_UPROBES, NULL, 0,
	  "Keep uprobes out of the children of the target's one process", GROUP_PROBES },
	{ "unsafe", KEY_UNSAFE, NULL, 0,
	  "Attach probes that can crash their target, such as a uretprobe in a Go program",
	  GROUP_PROBES },
	{ 0 },
};

static const struct argp_option program_options[] = {
	{ "only", KEY_ONLY, "PROGRAMS", 0,
	  "Run only these programs: names or patterns, with commas", GROUP_PROBES },
	{ "skip", KEY_SKIP, "PROGRAMS", 0, "Leave these programs out", GROUP_PROBES },
	{ "attach", KEY_ATTACH, "PROGRAM=TARGET", 0,
	  "Attach a program here, rather than where its section says", GROUP_PROBES },
	{ 0 },
};

static error_t parse_function_option(int key, char *value, struct argp_state *state)
{
	struct probe_options *options = state->input;
	struct error err;

	switch (key) {
	case KEY_PROBE_WITH:
		if (!strcmp(value, "kprobe") || !strcmp(value, "fentry")) {
			options->mechanism = *value == 'k' ? MECHANISM_KPROBE : MECHANISM_FENTRY;
			return 0;
		}
		fail_usage(&err, "expected kprobe or fentry, not \"%s\"", value);
		reject_option(state, key, &err);
	case KEY_CONFINE_UPROBES:
		options->confine_uprobes = true;
		return 0;
	case KEY_UNSAFE:
		options->unsafe = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

/* Splits a copy, so that a recording keeps the command line as it was typed. */
static void add_names(string_list *list, const char *value)
{
	char *rest = xstrdup(value);

	for (const char *name; (name = strsep(&rest, ","));)
		vec_push(list, name);
}

static error_t parse_program_option(int key, char *value, struct argp_state *state)
{
	struct probe_options *options = state->input;
	const char *equals;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = options;
		return 0;
	case KEY_ONLY:
		add_names(&options->only, value);
		return 0;
	case KEY_SKIP:
		add_names(&options->skip, value);
		return 0;
	case KEY_ATTACH:
		equals = strchr(value, '=');
		if (equals && equals != value && equals[1]) {
			vec_push(&options->targets, value);
			return 0;
		}
		fail_usage(&err, "expected PROGRAM=TARGET, as in on_entry=vfs_read, not \"%s\"",
			   value);
		reject_option(state, key, &err);
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp function_probe_argp = { .options = function_options,
					  .parser = parse_function_option };

static const struct argp_child children[] = { { .argp = &function_probe_argp }, { 0 } };

const struct argp probe_argp = { .options = program_options,
				 .parser = parse_program_option,
				 .children = children };
