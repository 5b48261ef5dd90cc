/* The options that say how to read what a plain libbpf script sends. */
#include "cli/command.h"
#include "cli/options/options.h"
#include "script/object/outputs.h"

enum {
	KEY_TYPE = LONG_OPTION,
	KEY_FIELD_FORMAT,
	KEY_SPAN,
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "What plain libbpf scripts send:", GROUP_PAYLOADS },
	{ "type", KEY_TYPE, "MAP=TYPE", 0, "Name the type of what is sent to this map",
	  GROUP_PAYLOADS },
	{ "field-format", KEY_FIELD_FORMAT, "FIELD=FORMAT", 0,
	  "Show a field as hex, errno, address, port, symbol, stack, bytes, duration, string, "
	  "strings, subject or plain",
	  GROUP_PAYLOADS },
	{ "span", KEY_SPAN, "FIELD[:UNIT]", 0,
	  "Make spans of the events with this field: their duration, in ns, us, ms or s",
	  GROUP_PAYLOADS },
	{ 0 },
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct output_options *outputs = state->input;

	switch (key) {
	case KEY_TYPE:
		vec_push(&outputs->types, value);
		return 0;
	case KEY_FIELD_FORMAT:
		vec_push(&outputs->displays, value);
		return 0;
	case KEY_SPAN:
		vec_push(&outputs->spans, value);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp output_argp = { .options = options, .parser = parse_option };
