/* What the commands that read a recording share. */
#pragma once

#include "cli/syntax.h"
#include "perfdata/read/reader.h"

void declare_reader_options(struct syntax *syntax, struct reader_options *options);

/* Opens the recording for `use`, prints any error, and returns the exit status. */
int with_recording(struct reader_options *options,
		   int (*use)(void *command, struct reader *reader, struct catalog *catalog,
			      struct error *err),
		   void *command);
