#include "base/files/path_search.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"

char *path_search(const char *name, bool (*accept)(const char *path, void *context), void *context)
{
	AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");
	char *rest = folders;

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s%s%s", folder, *folder ? "/" : "", name);

		if (accept(path, context))
			return TAKE(path);
	}
	return NULL;
}

bool is_program(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return false;
	errno = S_ISDIR(status.st_mode) ? EISDIR : EACCES;
	return S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}
