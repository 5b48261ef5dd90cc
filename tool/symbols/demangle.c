#include "symbols/demangle.h"

/* Do not include base/ here: libiberty also defines xmemdup() and ARRAY_SIZE. */
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define DEMANGLED_MAX (16 << 10)

typedef int demangler(const char *name, int options, demangle_callbackref append, void *context);

struct output {
	jmp_buf full;
	size_t size;
	char text[DEMANGLED_MAX];
};

/* A name that refers back to its own parts can double in length with every few bytes. */
static void append(const char *text, size_t size, void *context)
{
	struct output *output = context;

	if (size > sizeof(output->text) - output->size)
		longjmp(output->full, 1);
	memcpy(output->text + output->size, text, size);
	output->size += size;
}

static bool run(demangler *function, const char *name, int options, struct output *output)
{
	output->size = 0;
	if (setjmp(output->full))
		return false;
	return function(name, options, append, output);
}

static char *demangle_with(const char *name, int options)
{
	struct output output;

	if (name[0] != '_' || !name[1] || !strchr("ZRG", name[1]))
		return NULL;
	/* Rust first: its older scheme is valid C++ too, and ends in a hash. */
	if (((name[1] == 'R' || strstr(name, "17h")) &&
	     run(rust_demangle_callback, name, options, &output)) ||
	    run(cplus_demangle_v3_callback, name, options, &output))
		return strndup(output.text, output.size);
	return NULL;
}

char *demangle(const char *name)
{
	return demangle_with(name, DMGL_NO_OPTS);
}

char *demangle_with_parameters(const char *name)
{
	return demangle_with(name, DMGL_PARAMS | DMGL_ANSI);
}
