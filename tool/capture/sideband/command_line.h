/* A process's arguments, as a record. */
#pragma once

#include "base/containers/out.h"
#include "records/stream/private.h"

enum command_line_result {
	COMMAND_LINE_ADDED,
	COMMAND_LINE_NOT_YET, /* an exec sets the name before the arguments */
	COMMAND_LINE_GONE,
};

/* With `comm`, a process that now has another name has called exec again, and counts as gone. */
enum command_line_result command_line_add(struct record_origin origin, const char *comm,
					  struct out *records);
