#include "script/tools/tools.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/embed.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "base/text/text.h"
#include "script/tools/familiar.h"

#define COMMENT_MARGIN "\n *"

#define TOOL(name) EMBED(tool_##name, "examples/" #name ".c");
#include "tools.inc"
#undef TOOL

const struct tool built_in_tools[] = {
#define TOOL(name) { #name, tool_##name },
#include "tools.inc"
#undef TOOL
};

const size_t built_in_tool_count = ARRAY_SIZE(built_in_tools);

bool is_tool_name(const char *word)
{
	return *word && strcmp(word, "-") != 0 && !strpbrk(word, "/.");
}

static const struct tool *match(struct suggestions *near)
{
	for (size_t i = 0; i < built_in_tool_count; i++)
		if (suggest_match(near, built_in_tools[i].name))
			return &built_in_tools[i];
	return NULL;
}

const struct tool *tool_find(const char *name, struct error *err)
{
	struct suggestions near = { .typed = name };
	const struct tool *tool = match(&near);

	if (tool)
		return tool;
	fail(err, "no built-in tool is named %s", name);
	if (!access(name, F_OK))
		error_hint(err, "for the file of that name, write ./%s", name);
	if (familiar_hint(name, err))
		return NULL;
	suggest_hint(&near, err);
	error_hint(err, "`bpftrace-lite list --tools` lists them; a command goes after --");
	return NULL;
}

int tool_suggest_for_file(const char *path, struct error *err)
{
	AUTO_FREE char *stem = xstrndup(basename(path), strcspn(basename(path), "."));

	if (match(&(struct suggestions){ .typed = stem }))
		return error_hint(err, "for the built-in tool, write only its name: %s", stem);
	familiar_hint(stem, err);
	return -1;
}

void tool_summarize(const struct tool *tool, struct out *out)
{
	const char *start = strstr(tool->source, COMMENT_MARGIN) + strlen(COMMENT_MARGIN " ");

	out_bytes(out, start, strcspn(start, ".\n"));
}

void tool_describe(const struct tool *tool, struct out *out)
{
	const char *line = strstr(tool->source, COMMENT_MARGIN);

	while (!starts_with(line, COMMENT_MARGIN "/")) {
		const char *text = line + strlen(COMMENT_MARGIN);

		text += *text == ' ';
		line = strchr(text, '\n');
		out_bytes(out, text, line + 1 - text);
	}
}
