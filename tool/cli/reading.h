/* What the commands that read a recording share. */
#pragma once

#include <argp.h>

#include "perfdata/read/reader.h"

extern const struct argp recording_argp; /* struct reader_options: -i, --force */

/* Opens the recording for `use`, prints any error, and returns the exit status. */
int with_recording(const struct reader_options *options,
		   int (*use)(void *command, struct reader *reader, struct catalog *catalog,
			      struct error *err),
		   void *command);
