/* `annotate`: a BPF program's source, with its share of a recording's samples. */
#include "base/guard.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "timeline/replay/replay.h"
#include "views/annotate/annotate.h"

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

static int refuse_second_program(const char *word, void *context, struct error *err)
{
	(void)context;
	return fail(err, "annotate takes one PROGRAM, and %s is a second", word);
}

int command_annotate(int argc, char **argv)
{
	struct annotate_command command = {};
	struct syntax syntax = {
		.usage = "[PROGRAM]",
		.doc = "Show a BPF program's source lines, each with its share of a recording's "
		       "samples. PROGRAM is a function's name, a symbol or an id; without it, "
		       "every program that has samples is shown.\v"
		       "Examples:\n"
		       "  " PROGRAM_NAME " record script.c -F 9999 -- ./workload\n"
		       "  " PROGRAM_NAME " annotate\n"
		       "  " PROGRAM_NAME " annotate --asm on_read",
		.operand = &command.annotation.program,
		.parse_operand = refuse_second_program,
	};

	option_flag(&syntax, "asm", 0, &command.annotation.assembly,
		    "Show each line's machine instructions");
	option_text(&syntax, "event", 'e', "EVENT", &command.annotation.event,
		    "Count this event's samples (the first that samples)");
	declare_reader_options(&syntax, &command.recording);
	syntax_parse(&syntax, argc, argv);
	return with_recording(&command.recording, annotate, &command);
}
