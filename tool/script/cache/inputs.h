/* The files that a compiled script depends on, by their contents or by their absence. */
#pragma once

#include "script/compile/mentions.h"
#include "script/compile/script_file.h"

/* `machine` is as in x86_64-linux-gnu. Returns false if they cannot all be known. */
bool inputs_list(const struct script_file *source, const struct mentions *mentions,
		 const string_list *include_dirs, const char *machine, struct intern *inputs);
