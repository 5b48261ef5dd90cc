/* `annotate`: a BPF program's source, with its share of a recording's samples. */
#include "base/guard.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "timeline/replay/replay.h"
#include "views/annotate/annotate.h"

enum {
	OPTION_ASM = LONG_OPTION
};

struct annotate_command {
	struct reader_options recording;
	struct annotation_options annotation;
};

static int annotate(void *context, struct reader *reader, struct catalog *catalog,
		    struct error *err)
{
	const struct annotate_command *command = context;
	struct annotation *annotation = annotation_create(catalog, &command->annotation, err);
	AUTO(out_free) struct out text = {};
	bool failed;

	failed = !annotation ||
		 replay_into(annotation_sink(annotation), reader, catalog,
			     &(struct replay_options){ .bpf_programs = true }, err) ||
		 annotation_text(annotation, &text, err);
	annotation_free(annotation);
	if (failed)
		return -1;
	return out_write(&text, STDOUT_FILENO) ? fail_errno(err, "cannot write the output") : 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is argp's. */
static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct annotate_command *command = state->input;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &command->recording;
		return 0;
	case OPTION_ASM:
		command->annotation.assembly = true;
		return 0;
	case 'e':
		command->annotation.event = value;
		return 0;
	case ARGP_KEY_ARG:
		if (command->annotation.program) {
			fail(&err, "annotate takes one PROGRAM, and %s is a second", value);
			reject_option(state, key, &err);
		}
		command->annotation.program = value;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option option_table[] = {
	{ "asm", OPTION_ASM, NULL, 0, "Show each line's machine instructions", GROUP_COMMAND },
	{ "event", 'e', "EVENT", 0, "Count this event's samples (the first that samples)",
	  GROUP_COMMAND },
	{},
};

static const struct argp_child children[] = { { .argp = &recording_argp }, {} };

static const struct argp parser = {
	.options = option_table,
	.parser = parse_option,
	.args_doc = "[PROGRAM]",
	.doc = "Show a BPF program's source lines, each with its share of a recording's samples. "
	       "PROGRAM is a function's name, a symbol or an id; without it, every program that "
	       "has samples is shown.\v"
	       "Examples:\n"
	       "  " PROGRAM_NAME " record script.c -F 9999 -- ./workload\n"
	       "  " PROGRAM_NAME " annotate\n"
	       "  " PROGRAM_NAME " annotate --asm on_read",
	.children = children,
};

int command_annotate(int argc, char **argv)
{
	struct annotate_command command = {};

	parse_options(&parser, argc, argv, &command, NULL);
	return with_recording(&command.recording, annotate, &command);
}
