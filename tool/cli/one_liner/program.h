/* The C that opens the program for one probe, and gives its statements their variables. */
#pragma once

#include "base/containers/intern.h"
#include "base/containers/out.h"
#include "script/state.h"

struct program_head {
	struct out text; /* whole lines, with the opening brace */
	bool returns_nothing;
	bool is_usdt;
};

/*
 * Declares only the variables that `code` mentions, since one that is out of reach is an error.
 * `names` has the names of the programs so far.
 */
int program_head_write(const char *probe, const char *code, const struct script_host *host,
		       struct intern *names, struct program_head *head, struct error *err);
