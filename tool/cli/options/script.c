/* The options that adjust a script before it is loaded. */
#include "cli/command.h"
#include "cli/options/options.h"
#include "script/script.h"

enum {
	OPTION_SET = LONG_OPTION,
	OPTION_PRINT_MAP,
	OPTION_LINEAR_SLOTS,
	OPTION_MAP_SIZE
};

static const struct argp_option built_in_options[] = {
	{ NULL, 0, NULL, 0, "Loading:", GROUP_SCRIPT },
	{ "map-size", OPTION_MAP_SIZE, "[NAME=]ENTRIES", 0,
	  "Size a map, or all maps that the tool sizes", 0 },
	{ "verbose", 'v', NULL, 0, "Show all that clang, libbpf and the verifier say", 0 },
	{},
};

static error_t parse_built_in(int key, char *argument, struct argp_state *state)
{
	struct script_options *script = state->input;

	switch (key) {
	case OPTION_MAP_SIZE:
		vec_push(&script->map_sizes, argument);
		return 0;
	case 'v':
		script->verbose = true;
		script->compile.verbose = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp built_in_argp = { .options = built_in_options, .parser = parse_built_in };

static const struct argp_option options[] = {
	{ "set", OPTION_SET, "NAME=VALUE", 0, "Set a PARAM or a const volatile global",
	  GROUP_SCRIPT },
	{ "print-map", OPTION_PRINT_MAP, "NAME", 0,
	  "Print this map or global of a script's own, rather than those that look like results",
	  0 },
	{ "linear-slots", OPTION_LINEAR_SLOTS, "NAME[=STEP]", 0,
	  "Take the slots[] of this map or global as linear, not as powers of two", 0 },
	{},
};

static const struct argp_child children[] = {
	{ .argp = &compile_argp },
	{ .argp = &probe_argp },
	{ .argp = &output_argp },
	{ .argp = &built_in_argp },
	{},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct script_options *script = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &script->compile;
		state->child_inputs[1] = &script->probes;
		state->child_inputs[2] = &script->outputs;
		state->child_inputs[3] = script;
		return 0;
	case OPTION_SET:
		vec_push(&script->settings, argument);
		return 0;
	case OPTION_PRINT_MAP:
		vec_push(&script->results.printed, argument);
		return 0;
	case OPTION_LINEAR_SLOTS:
		vec_push(&script->results.linear, argument);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp script_argp = { .options = options, .parser = parse, .children = children };
