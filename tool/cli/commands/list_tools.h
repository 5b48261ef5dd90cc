/* `list --tools` and `list --source`. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

/* Appends a line for each built-in tool that has `pattern` in its name or its summary. */
int list_tools(const char *pattern, struct out *out, struct error *err);

int list_tool_source(const char *name, struct out *out, struct error *err);
