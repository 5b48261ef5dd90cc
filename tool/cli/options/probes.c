/* The options that choose programs, and where and how they attach. */
#include <string.h>

#include "base/alloc.h"
#include "cli/options/options.h"
#include "script/options.h"

static int parse_mechanism(const char *text, void *target, struct error *err)
{
	enum probe_mechanism *mechanism = target;

	if (!strcmp(text, "kprobe"))
		*mechanism = MECHANISM_KPROBE;
	else if (!strcmp(text, "fentry"))
		*mechanism = MECHANISM_FENTRY;
	else
		return fail_usage(err, "expected kprobe or fentry, not \"%s\"", text);
	return 0;
}

/* Splits a copy, so that a recording keeps the command line as it was typed. */
static int add_names(const char *text, void *list, struct error *err)
{
	char *rest = xstrdup(text);

	(void)err;
	for (const char *name; (name = strsep(&rest, ","));)
		vec_push((string_list *)list, name);
	return 0;
}

static int parse_attachment(const char *text, void *list, struct error *err)
{
	const char *equals = strchr(text, '=');

	if (!equals || equals == text || !equals[1])
		return fail_usage(
			err, "expected PROGRAM=TARGET, as in on_entry=vfs_read, not \"%s\"", text);
	vec_push((string_list *)list, text);
	return 0;
}

void declare_function_options(struct syntax *syntax, struct probe_options *options)
{
	option_group(syntax, GROUP_PROBES, "Probes:");
	option_parsed(syntax, "probe-with", 0, "kprobe|fentry", parse_mechanism,
		      &options->mechanism,
		      "Reach kernel functions this way, where either would do");
	option_add_premise(syntax, WITH_KERNEL_FUNCTIONS);
	option_flag(syntax, "confine-uprobes", 0, &options->confine_uprobes,
		    "Keep uprobes out of the children of the target's one process");
	option_add_premise(syntax, WITH_UPROBES);
	option_flag(syntax, "skip-shared-tails", 0, &options->skips_shared_tails,
		    "Leave out the user functions that end in code which others call too");
	option_add_premise(syntax, WITH_UPROBES);
	option_flag(syntax, "unsafe", 0, &options->unsafe,
		    "Attach the user probes that are refused since they can crash their target");
}

void declare_probe_options(struct syntax *syntax, struct probe_options *options)
{
	option_group(syntax, GROUP_PROBES, NULL);
	option_parsed(syntax, "only", 0, "PROGRAMS", add_names, &options->only,
		      "Run only these programs: names or patterns, with commas");
	option_parsed(syntax, "skip", 0, "PROGRAMS", add_names, &options->skip,
		      "Leave these programs out");
	option_parsed(syntax, "attach", 0, "PROGRAM=TARGET", parse_attachment, &options->targets,
		      "Attach a program here, rather than where its section says");
	declare_function_options(syntax, options);
}
