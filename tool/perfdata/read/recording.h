/* An open recording: its file, header, attrs and features, but not its records. */
#pragma once

#include <time.h>

#include "perfdata/header/features.h"

#define EVENTS_MAX 65536
#define EVENT_IDS_MAX (4U << 20)

struct recording {
	int fd;
	int directory; /* of `perf record --threads`, which has more data beside `fd`; or -1 */
	bool seekable;
	bool is_pipe; /* has the pipe format, whatever `fd` is */
	bool cut;     /* the end of the file is missing */
	u64 size;     /* 0 if not known */
	time_t modified;
	struct file_header header;
	struct features features;
};

/*
 * Opens a path, or "-" for standard input. For the file format, also reads the events into the
 * catalog, and the features. Root may read another user's file only with `force`.
 */
int recording_open(struct recording *recording, const char *path, bool force,
		   struct catalog *catalog, struct error *err);
void recording_close(struct recording *recording);

/* Adds an event with an empty name. All of `ids` is read as its sample ids. */
struct event *recording_add_event(struct catalog *catalog, const struct perf_event_attr *attr,
				  struct wire ids, struct error *err);

/* An unlinked temporary file, for what does not fit in memory. */
int open_scratch_file(struct error *err);
