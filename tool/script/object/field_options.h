/* --field-format and --span: what the user knows about a field that its type does not say. */
#pragma once

#include "script/state.h"

/* Once all scripts are open. An option that matches no field is refused. */
int field_options_apply(const script_list *scripts, const struct output_options *options,
			struct error *err);
