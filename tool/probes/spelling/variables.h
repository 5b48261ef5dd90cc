/* What C on the command line knows of its probe: ctx, arg0 to arg5, and retval. */
#pragma once

#include "base/containers/out.h"
#include "probes/spelling/spelling.h"

struct probe_variables {
	struct out includes;	 /* the lines to put after that of bpftrace-lite.h */
	struct out declarations; /* one line, for a block that has the context as btl_context */
	bool needs_registers;	 /* the code takes ctx for a struct pt_regs, which fentry lacks */
};

/*
 * Declares those that `code` mentions, and no others: to read an argument that is not there can
 * fail. `program` is declared with ON_ENTRY() or ON_RETURN(), and will be aimed at `probe`.
 */
int probe_variables_declare(const struct spelt_probe *probe, const char *program, const char *code,
			    struct probe_variables *variables, struct error *err);

void probe_variables_free(struct probe_variables *variables);
