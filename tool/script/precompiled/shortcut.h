/*
 * Compiling a script on top of the precompiled header, with the further kernel types that it needs
 * declared in between. If anything goes wrong the caller compiles it the long way, which explains.
 */
#pragma once

#include "script/cache/cache.h"
#include "script/compile/clang.h"
#include "script/compile/mentions.h"
#include "script/compile/script_file.h"

struct shortcut_request {
	const struct clang *model; /* with all the arguments, and no folders of the user's */
	const struct script_file *source;
	const char *btf_path;
	bool is_spelt_out; /* it is a one-liner, and no -D gives it a macro */
};

/* `mentions` and `result` start empty, and stay so on failure. */
bool shortcut_compile(const struct shortcut_request *request, struct mentions *mentions,
		      struct compiled *result);
