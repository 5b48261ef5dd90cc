/* The file or pipe that a recording is written to, with the header and features of either. */
#pragma once

#include "perfdata/header/features.h"

#define RECORDING_MODE 0600

struct destination {
	const char *name; /* for messages */
	int fd;
	bool is_pipe;
	u64 size;

	/* The file format only. */
	struct file_header header;
	struct out feature_contents;
	VEC(struct section) feature_table; /* with offsets into feature_contents */
	u64 features_offset; /* of feature_contents in the file; 0 until they are written */
};

/* An existing file is renamed to PATH.old. Anything but a regular file gets the pipe format. */
int destination_open(struct destination *to, const char *path, struct error *err);
void destination_close(struct destination *to);

/* Writes the header, the events, and the features that are known so far. */
int destination_begin(struct destination *to, const struct catalog *catalog,
		      const struct features *features, struct error *err);

/* Writes whole records and empties the buffer. After each call, perf can open the file. */
int destination_append(struct destination *to, struct out *records, struct error *err);

/* Gives a file its final features, and closes it. A pipe is only closed. */
int destination_end(struct destination *to, const struct features *features, struct error *err);
