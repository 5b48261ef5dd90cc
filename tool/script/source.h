/* A script's file, as it was given: C, a compiled object, or something that is neither. */
#pragma once

#include "base/error.h"
#include "base/out.h"

struct source {
	const char *name; /* for messages */
	char *path;	  /* for clang; NULL if it cannot be read again, as a pipe cannot */
	char *folder;
	struct out text;
	u32 owner;
	bool is_object;
};

/* "-" is standard input. What can be neither compiled nor loaded is refused. */
int source_read(struct source *source, const char *path, struct error *err);

const char *source_name(const char *path);

void source_free(struct source *source);
