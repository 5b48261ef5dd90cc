/* The C that opens the program for one probe, and gives its statements their variables. */
#pragma once

#include "base/containers/intern.h"
#include "base/containers/out.h"
#include "script/compile/mentions.h"
#include "script/state.h"

struct program_head {
	struct out text; /* whole lines, with the opening brace */
	bool returns_nothing;
	bool is_usdt;
};

/* What the programs of one script share. */
struct program_scope {
	const struct script_host *host;
	struct intern names; /* of the programs so far */
	struct mentions globals;
};

void program_scope_free(struct program_scope *scope);

/* Declares only the variables that `code` mentions, since one that is out of reach is an error. */
int program_head_write(const char *probe, const char *code, struct program_scope *scope,
		       struct program_head *head, struct error *err);
