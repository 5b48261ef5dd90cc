#include "cli/commands/latency_label.h"

/* Returns the closing quote, or the end of the text. */
static const char *skip_literal(const char *quote)
{
	const char *at = quote + 1;

	while (*at && *at != *quote)
		at += *at == '\\' && at[1] ? 2 : 1;
	return at;
}

/* Otherwise clang's messages would be about the code around the expression. */
static int check_shape(const char *expression, struct error *err)
{
	int depth = 0;

	if (!expression[strspn(expression, " \t\n")])
		return fail_usage(err, "the expression is empty");
	for (const char *at = expression; *at && depth >= 0; at++) {
		if ((*at == '"' || *at == '\'') && !*(at = skip_literal(at)))
			return fail_usage(err, "a quote is not closed in %s", expression);
		if (*at == ';' && !depth)
			return fail_usage(err, "give one expression, without a ;");
		depth += (*at == '(') - (*at == ')');
	}
	return depth ? fail_usage(err, "the parentheses do not match in %s", expression) : 0;
}

int label_source_write(const char *base, const char *expression,
		       const struct probe_variables *variables, struct out *source,
		       struct error *err)
{
	if (check_shape(expression, err))
		return -1;
	out_printf(source,
		   "#include <bpftrace-lite.h>\n"
		   "%.*s"
		   "#define LABEL_VARIABLES %.*s\n"
		   "#include <progs/%s.bpf.c>\n"
		   "LABEL(%s\n"
		   ")\n",
		   (int)variables->includes.size, variables->includes.data ?: "",
		   (int)variables->declarations.size, variables->declarations.data, base,
		   expression);
	return 0;
}
