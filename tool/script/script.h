/* The life of a script: compiled and opened, loaded, and closed. probes/ attaches it. */
#pragma once

#include "script/state.h"

/* Compiles and opens each, and applies the options. Needs no privileges. */
int scripts_open(script_list *scripts, const struct script_source *sources, size_t count,
		 const struct script_options *options, struct error *err);

/* Sizes the maps and loads the programs that probes_prepare() chose. A refusal is explained. */
int script_load(struct script *script, const struct script_options *options,
		const struct script_host *host, struct error *err);

/* Frees the scripts. If they have probes, call probes_close() first. */
void scripts_close(script_list *scripts);

/* Opens one of the tool's own objects, or sets errno. Its maps of globals get `name`. */
struct bpf_object *object_open(const void *image, size_t size, const char *name);

/* Loads it. A refusal is explained. */
int object_load(struct bpf_object *object, const char *name, struct error *err);
