#include "probes/user/select.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"

/*
 * Only running an IFUNC's resolver tells which code this CPU gets, and we run no stranger's. But of
 * the libraries that the tool itself uses, libc and libm among them, the loader has the answer.
 */
static u64 resolve_indirect(const struct probe *probe, const struct probe_site *resolver)
{
	AUTO_FREE char *name = xstrndup(resolver->name, strcspn(resolver->name, "@"));
	const char *version = strchr(resolver->name, '@');
	const char *code =
		version ? dlvsym(RTLD_DEFAULT, name, version + 1) : dlsym(RTLD_DEFAULT, name);
	struct stat ours, theirs;
	Dl_info library;

	if (!code || !dladdr(code, &library) || stat(library.dli_fname, &ours) ||
	    fstat(probe->binary, &theirs) || ours.st_dev != theirs.st_dev ||
	    ours.st_ino != theirs.st_ino)
		return 0;
	return user_file_offset(probe->binary, code - (const char *)library.dli_fbase);
}

/* Returns whether any was left out. */
static bool select_indirect(struct probe *probe, const site_list *all, const char *pattern)
{
	AUTO(sites_free) site_list matches = { 0 };
	bool unresolved = false;

	user_functions_select(&matches, all, pattern);
	vec_for_each(resolver, &matches) {
		const u64 offset = resolve_indirect(probe, resolver);

		if (offset)
			sites_add(&probe->sites, resolver->name, offset);
		unresolved |= !offset;
	}
	sites_drop_aliases(&probe->sites);
	return unresolved;
}

static int unknown_function(const struct user_functions *functions, const char *path,
			    const char *name, struct error *err)
{
	AUTO(sites_free) site_list known = { 0 };

	sites_select(&known, &functions->indirect, "*");
	vec_for_each(site, &functions->plain) {
		AUTO_FREE char *source = user_function_source_name(site->name, strchr(name, '('));

		sites_add(&known, source ?: site->name, 0);
	}
	fail(err, "%s has no function %s", path, name);
	sites_suggest(&known, name, err);
	if (functions->stripped)
		error_hint(err,
			   "it is stripped: for more than it exports, install its debug symbols");
	return -1;
}

int select_functions(struct probe *probe, const struct user_functions *functions, const char *path,
		     const char *name, struct error *err)
{
	char *end;
	const u64 address = strtoull(name, &end, 16);

	if (starts_with(name, "0x") && !*end) {
		sites_add(&probe->sites, name, user_file_offset(probe->binary, address));
		return probe->sites.items[0].where ? 0 :
						     fail(err, "%s has no code at %s", path, name);
	}
	user_functions_select(&probe->sites, &functions->plain, name);
	if (select_indirect(probe, &functions->indirect, name) && !is_wildcard(name)) {
		fail(err, "%s in %s is an IFUNC, which picks one of several functions at run time",
		     name, path);
		return error_hint(
			err, "probe those: `bpftrace-lite list 'uprobe/%s:*%s*'` may show them",
			path, name);
	}
	return probe->sites.count ? 0 : unknown_function(functions, path, name, err);
}
