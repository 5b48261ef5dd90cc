/* The options that adjust a script before it is loaded. */
#include "cli/options/options.h"
#include "script/options.h"

void make_verbose(void *target)
{
	struct script_options *options = target;

	options->verbose = options->compile.verbose = true;
}

void declare_built_in_options(struct syntax *syntax, struct script_options *options)
{
	option_group(syntax, GROUP_SCRIPT, "Loading:");
	option_list(syntax, "map-size", 0, "[NAME=]ENTRIES", &options->map_sizes,
		    "Size a map, or all maps that the tool sizes");
	option_action(syntax, "verbose", 'v', make_verbose, options,
		      "Show all that clang, libbpf and the verifier say");
}

void declare_output_options(struct syntax *syntax, struct output_options *options)
{
	option_group(syntax, GROUP_PAYLOADS, "What plain libbpf scripts send:");
	option_list(syntax, "type", 0, "MAP=TYPE", &options->types,
		    "Name the type of what is sent to this map");
	option_add_premise(syntax, WITH_SCRIPT);
	option_list(syntax, "field-format", 0, "FIELD=FORMAT", &options->displays,
		    "Show a field as hex, errno, address, port, symbol, stack, bytes, duration, "
		    "string, strings, syscall, signal, subject, handoff or plain");
	option_add_premise(syntax, WITH_SCRIPT);
	option_list(syntax, "span", 0, "FIELD[:UNIT]", &options->spans,
		    "Make spans of the events with this field: their duration, in ns, us, ms or s");
	option_add_premise(syntax, WITH_SCRIPT);
}

void declare_script_options(struct syntax *syntax, struct script_options *options)
{
	option_group(syntax, GROUP_SCRIPT, NULL);
	option_list(syntax, "set", 0, "NAME=VALUE", &options->settings,
		    "Set a PARAM, a global of a plain script, or an entry: MAP[KEY]=VALUE");
	option_list(syntax, "print-map", 0, "NAME", &options->results.printed,
		    "Print this map or global of a script's own, rather than those that look like "
		    "results");
	option_list(syntax, "linear-slots", 0, "NAME[=STEP]", &options->results.linear,
		    "Take the slots[] of this map or global as linear, not as powers of two");
	declare_compile_options(syntax, &options->compile);
	declare_probe_options(syntax, &options->probes);
	declare_output_options(syntax, &options->outputs);
	declare_built_in_options(syntax, options);
}
