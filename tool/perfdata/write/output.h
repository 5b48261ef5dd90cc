/* Where a recording goes: its file or pipe, and the framing that each format gives its records. */
#pragma once

#include "perfdata/header/features.h"

struct output {
	const char *name; /* for messages */
	int fd;
	bool is_pipe;
	u64 size;

	/* The file format only. */
	struct file_header header;
	struct section sections[FEATURES];
};

/* An existing file is renamed to PATH.old. What is no regular file gets the pipe format. */
int output_open(struct output *output, const char *path, struct error *err);
void output_close(struct output *output);

/* Writes the header, the events, and the features that are known so far. */
int output_begin(struct output *output, const struct catalog *catalog,
		 const struct features *features, struct error *err);

/* Writes whole records and empties the buffer. After each call a file is one that perf opens. */
int output_append(struct output *output, struct out *records, struct error *err);

/* Adds to a file the features that only the end can tell, and closes it. */
int output_end(struct output *output, const struct features *features, struct error *err);
