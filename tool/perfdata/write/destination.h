/* Where a recording goes: its file or pipe, and the framing that each format gives its records. */
#pragma once

#include "perfdata/header/features.h"

struct destination {
	const char *name; /* for messages */
	int fd;
	bool is_pipe;
	u64 size;

	/* The file format only. */
	struct file_header header;
	struct section sections[FEATURES];
};

/* An existing file is renamed to PATH.old. What is no regular file gets the pipe format. */
int destination_open(struct destination *to, const char *path, struct error *err);
void destination_close(struct destination *to);

/* Writes the header, the events, and the features that are known so far. */
int destination_begin(struct destination *to, const struct catalog *catalog,
		      const struct features *features, struct error *err);

/* Writes whole records and empties the buffer. After each call a file is one that perf opens. */
int destination_append(struct destination *to, struct out *records, struct error *err);

/* Adds to a file the features that only the end can tell, and closes it. */
int destination_end(struct destination *to, const struct features *features, struct error *err);
