/* --type, --field-format and --span: what the user knows of a payload and its script does not say.
 */
#pragma once

#include "script/script.h"

/* A definition for clang's -D that keeps the types of --type in BTF, or NULL. The caller frees it.
 */
char *output_types_definition(const struct output_options *options);

/* Sets *type if --type names one for this map. */
int output_named_type(const struct script *script, const char *map,
		      const struct output_options *options, u32 *type, struct error *err);

/* Once all scripts are open: applies the other two, and refuses any option that fits no script. */
int output_options_apply(const script_list *scripts, const struct output_options *options,
			 struct error *err);
