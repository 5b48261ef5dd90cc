/* Names for tasks and frames, with perf's stand-ins for unknown ones. They are not escaped. */
#pragma once

#include "base/text/escape.h"
#include "symbols/frame.h"

#define COMM_SIZE 16

/* As in perf: ":TID" if `comm` is NULL. */
const char *comm_or_tid(const char *comm, u32 tid, char spare[static COMM_SIZE]);

/* As in stackcollapse-perf.pl: the symbol, else "[libc.so.6]", else "[unknown]". */
void frame_name(struct out *out, const struct frame *frame);

static inline void escape_name(struct out *out, const char *name)
{
	escape_text(out, name, strlen(name));
}
