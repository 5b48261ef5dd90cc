#include "records/tracepoint/plugins.h"

#include <dirent.h>
#include <dlfcn.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"

static bool only_root_can_write(const char *path)
{
	struct stat status;

	return !stat(path, &status) && !status.st_uid && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static void load_plugin(struct tep_handle *tep, const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	const char *suffix = strrchr(name, '.');
	tep_plugin_load_func load;
	void *plugin;

	if (!suffix || strcmp(suffix, ".so") != 0 || !only_root_can_write(path))
		return;
	plugin = dlopen(path, RTLD_NOW | RTLD_NODELETE);
	if (!plugin)
		return;
	load = (tep_plugin_load_func)dlsym(plugin, TEP_PLUGIN_LOADER_NAME);
	if (load)
		load(tep);
	dlclose(plugin); /* it stays mapped: RTLD_NODELETE */
}

void trace_plugins_load(struct tep_handle *tep)
{
	AUTO_FREE char *library = NULL, *parent = NULL, *folder = NULL;
	Dl_info info;
	DIR *listing;

	if (!dladdr(dlsym(RTLD_NEXT, "tep_alloc"), &info))
		return;
	library = xstrdup(info.dli_fname);
	parent = xasprintf("%s/traceevent", dirname(library));
	folder = xasprintf("%s/plugins", parent);
	listing =
		only_root_can_write(parent) && only_root_can_write(folder) ? opendir(folder) : NULL;
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));)
		load_plugin(tep, folder, entry->d_name);
	closedir(listing);
}
