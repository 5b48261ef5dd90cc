/* Reads a script's file, and tells C source from a compiled object. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

struct script_file {
	const char *name; /* for messages */
	char *path;	  /* for clang; NULL for a tool, or a pipe, which cannot be read twice */
	char *folder;
	struct out text;
	u32 owner;
	bool is_object;
	bool has_shebang; /* in `text`, its #! has become // */
};

/*
 * "-" is standard input, and a bare name a built-in tool. Fails if the file is neither C source nor
 * a BPF object.
 */
int script_file_read(struct script_file *source, const char *path, struct error *err);

const char *script_file_name(const char *path);

void script_file_free(struct script_file *source);
