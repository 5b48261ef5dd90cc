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

struct parameter_declaration {
	char *name, *text; /* such as file, and struct file *file */
};

/* For a program to declare: the leading parameters that each take one register. */
struct declared_signature {
	VEC(struct parameter_declaration) parameters;
	char *result;  /* the declaration of retval; NULL if there is none, or it is too wide */
	bool is_known; /* else all is empty */
	bool is_whole; /* there are no more parameters */
};

void kernel_declare_function(const char *name, struct declared_signature *declared);
void kernel_declare_tracepoint(const char *name, struct declared_signature *declared);
void declared_signature_free(struct declared_signature *declared);

void kernel_signatures_free(struct kernel_signatures *signatures);
