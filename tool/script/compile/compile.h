/* From a script's source to a BPF object, through clang and a cache. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "base/error.h"

struct origins;

struct compile_options {
	string_list include_dirs; /* -I */
	string_list defines;	  /* -D */
	const char *btf_path;	  /* the kernel's types; NULL for the running kernel's */
	const char *arch;	  /* NULL for this machine's */
	const char *cpu;	  /* the version of BPF's instruction set; NULL for v3 */
	const struct origins
		*origins; /* of source that the tool wrote around typed text; or NULL */
	bool verbose;	  /* show all of clang's messages */
};

/* Appends the object for `path` to `image`. If `path` is an object, it is just read. */
int compile_script(const char *path, const struct compile_options *options, struct out *image,
		   bool *from_source, struct error *err);

/* The same for source that is in no file. `name` is for messages. */
int compile_text(const char *name, const char *text, const struct compile_options *options,
		 struct out *image, struct error *err);
