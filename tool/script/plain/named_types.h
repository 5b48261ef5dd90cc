/* --type MAP=TYPE: the type of what a plain libbpf script sends through a void pointer. */
#pragma once

#include "script/state.h"

/* A macro for clang's -D that keeps these types in BTF, or NULL. The caller frees it. */
char *named_types_definition(const struct output_options *options);

/* Sets *type if an option names one for this map. */
int named_type_find(const struct script *script, const char *map,
		    const struct output_options *options, u32 *type, struct error *err);

/* Refuses an option that is malformed, or that names a map which none of the scripts sends to. */
int named_types_check(const script_list *scripts, const struct output_options *options,
		      struct error *err);
