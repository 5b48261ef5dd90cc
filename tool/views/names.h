/* What tasks and frames are called when their names are not known. Nothing here is escaped. */
#pragma once

#include "base/out.h"
#include "symbols/frame.h"

#define COMM_SIZE 16

/* As in perf: ":TID" if `comm` is NULL. */
const char *comm_or_tid(const char *comm, u32 tid, char spare[static COMM_SIZE]);

/* As in stackcollapse-perf.pl: the symbol, else "[libc.so.6]", else "[unknown]". */
void frame_name(struct out *out, const struct frame *frame);
