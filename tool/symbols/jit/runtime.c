#include "symbols/jit/runtime.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"

#define ARGUMENTS_MAX (8U << 20)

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

static bool append(struct out *words, u32 pid, const char *file)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/%s", pid, file);
	const size_t before = words->size;

	return !read_file(AT_FDCWD, path, ARGUMENTS_MAX, words) && words->size > before;
}

static bool has(const struct out *words, const char *text, size_t size)
{
	return memmem(words->data, words->size, text, size);
}

bool jvm_omits_frame_pointers(u32 pid)
{
	static const char option[] = "+PreserveFramePointer", file_of_options[] = "\0@";
	AUTO(out_free) struct out words = {};
	const char *slash;

	if (!append(&words, pid, "cmdline"))
		return false;
	slash = strrchr(out_text(&words), '/');
	return !strcmp(slash ? slash + 1 : words.data, "java") &&
	       !has(&words, file_of_options, sizeof(file_of_options) - 1) &&
	       append(&words, pid, "environ") && !has(&words, option, sizeof(option) - 1);
}
