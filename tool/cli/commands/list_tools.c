#include "cli/commands/list_tools.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "script/tools/familiar.h"
#include "script/tools/tools.h"

#define NAME_COLUMNS 19

int list_tools(const char *pattern, struct out *out, struct error *err)
{
	AUTO_FREE char *anywhere = xasprintf("*%s*", pattern);
	const size_t before = out->size;

	for (size_t i = 0; i < built_in_tool_count; i++) {
		const size_t start = out->size;

		out_string(out, built_in_tools[i].name);
		out_align_left(out, start, NAME_COLUMNS);
		tool_summarize(&built_in_tools[i], out);
		if (fnmatch(anywhere, out_text(out) + start, FNM_CASEFOLD))
			out->size = start;
		else
			out_char(out, '\n');
	}
	if (out->size > before)
		return 0;
	fail(err, "no built-in tool matches %s", pattern);
	familiar_hint(pattern, err);
	return -1;
}

int list_tool_source(const char *name, struct out *out, struct error *err)
{
	const struct tool *tool = tool_find(name, err);

	if (!tool)
		return -1;
	out_string(out, tool->source);
	return 0;
}
