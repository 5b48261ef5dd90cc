/* An event's perf_event_attr, as files hold it and as perf names and describes it. */
#pragma once

#include "base/containers/out.h"
#include "perfdata/layout.h"
#include "records/stream/catalog.h"

/* Reads an attr of `size` bytes, which may be more or less than ours. Missing members are zero. */
void attr_read(struct wire *wire, u64 size, struct perf_event_attr *attr);

/* Appends WRITTEN_ATTR_SIZE bytes: the attr as perf should see it. */
void attr_write(struct out *out, const struct perf_event_attr *attr);

/* The name that perf makes up for an event that the file does not name. */
void attr_name(struct out *out, const struct perf_event_attr *attr);

/* ", type = 1 (software), size = 128" and so on. */
void attr_describe(struct out *out, const struct event *event);
