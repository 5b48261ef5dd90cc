/* A script's file, as it was given: C, a compiled object, or something that is neither. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

struct script_file {
	const char *name; /* for messages */
	char *path;	  /* for clang; NULL if it cannot be read again, as a pipe cannot */
	char *folder;
	struct out text;
	u32 owner;
	bool is_object;
};

/* "-" is standard input. What can be neither compiled nor loaded is refused. */
int script_file_read(struct script_file *source, const char *path, struct error *err);

const char *script_file_name(const char *path);

void script_file_free(struct script_file *source);
