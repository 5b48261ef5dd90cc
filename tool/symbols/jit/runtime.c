#include "symbols/jit/runtime.h"

#include <fnmatch.h>
#include <string.h>

#include "base/types.h"

static const struct {
	const char *pattern;
	enum runtime runtime;
} files[] = {
	{ "node", RUNTIME_NODE },
	{ "nodejs", RUNTIME_NODE },
	{ "libnode.so*", RUNTIME_NODE },
	{ "libjvm.so", RUNTIME_JVM },
	{ "python3.1[2-9]*", RUNTIME_PYTHON },
	{ "python3.[2-9][0-9]*", RUNTIME_PYTHON },
	{ "libpython3.1[2-9]*", RUNTIME_PYTHON },
	{ "libpython3.[2-9][0-9]*", RUNTIME_PYTHON },
};

enum runtime runtime_of_file(const char *path)
{
	const char *slash = strrchr(path, '/');

	for (size_t i = 0; slash && i < ARRAY_SIZE(files); i++)
		if (!fnmatch(files[i].pattern, slash + 1, 0))
			return files[i].runtime;
	return RUNTIME_NONE;
}
