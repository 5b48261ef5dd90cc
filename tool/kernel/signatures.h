/* The parameters of kernel functions and raw tracepoints, in C, from the kernel's BTF. */
#pragma once

#include "base/containers/intern.h"
#include "base/containers/out.h"

/* All zeroes to begin with. */
struct kernel_signatures {
	struct btf_dump *printer;
	struct out declaration;	 /* what the printer writes to */
	struct intern functions; /* the value is the type's id */
	struct out *out;
};

/* These append a line for each parameter, after `indent`: nothing if BTF does not tell. */
void kernel_describe_function(struct kernel_signatures *signatures, const char *name,
			      const char *indent, struct out *out);
void kernel_describe_tracepoint(struct kernel_signatures *signatures, const char *name,
				const char *indent, struct out *out);

void kernel_signatures_free(struct kernel_signatures *signatures);
