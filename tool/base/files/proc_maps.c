#include "base/files/proc_maps.h"

#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/guard.h"

struct proc_maps proc_maps_open(u32 pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/maps", pid);

	return (struct proc_maps){ .file = fopen(path, "re") };
}

/* A newline is the only character that the kernel escapes in these paths. */
static void restore_newlines(char *path)
{
	while ((path = strstr(path, "\\012"))) {
		*path++ = '\n';
		memmove(path, path + 3, strlen(path + 3) + 1);
	}
}

bool proc_maps_next(struct proc_maps *maps, struct proc_mapping *mapping)
{
	const char *access;
	char *at;

	if (!maps->file || getline(&maps->line, &maps->capacity, maps->file) <= 0)
		return false;
	mapping->start = strtoull(maps->line, &at, 16);
	mapping->end = strtoull(at + (*at == '-'), &at, 16);
	access = at + 1;
	if (strnlen(at, 6) < 6)
		return false;
	mapping->prot = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
			(access[2] == 'x' ? PROT_EXEC : 0);
	mapping->flags = access[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	mapping->offset = strtoull(access + 5, &at, 16);
	mapping->major = strtoul(at, &at, 16);
	mapping->minor = strtoul(at + (*at == ':'), &at, 16);
	mapping->inode = strtoull(at, &at, 10);
	mapping->path = at + strspn(at, " ");
	*strchrnul(mapping->path, '\n') = '\0';
	restore_newlines(mapping->path);
	return true;
}

void proc_maps_close(struct proc_maps *maps)
{
	if (maps->file)
		fclose(maps->file);
	free(maps->line);
}
