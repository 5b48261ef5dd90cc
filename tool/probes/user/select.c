#include "probes/user/select.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"

/*
 * Only running an IFUNC's resolver tells which code this CPU gets, and we run no stranger's. But of
 * the libraries that the tool itself uses, libc and libm among them, the loader has the answer.
 */
static u64 resolve_indirect(const struct probe *probe, const struct user_function *resolver)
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

/* Returns whether any IFUNC was left out. */
static bool add_sites(struct probe *probe, const user_function_refs *found)
{
	bool unresolved = false;

	vec_for_each(item, found) {
		const struct user_function *function = *item;
		const u64 offset = function->flags & FUNCTION_INDIRECT ?
					   resolve_indirect(probe, function) :
					   function->offset;

		if (offset)
			sites_add(&probe->sites, function->name, offset);
		unresolved |= !offset;
	}
	sites_drop_aliases(&probe->sites);
	return unresolved;
}

static int unknown_function(const struct user_functions *functions, const char *path,
			    const char *name, struct error *err)
{
	AUTO(sites_free) site_list known = { 0 };

	vec_for_each(site, &functions->all) {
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
	user_function_refs found = {};
	bool is_glob, unresolved;
	char *end;
	const u64 address = strtoull(name, &end, 16);

	if (starts_with(name, "0x") && !*end) {
		sites_add(&probe->sites, name, user_file_offset(probe->binary, address));
		return probe->sites.items[0].where ? 0 :
						     fail(err, "%s has no code at %s", path, name);
	}
	is_glob = user_functions_find(functions, name, &found);
	unresolved = add_sites(probe, &found);
	vec_free(&found);
	if (unresolved && !is_glob) {
		fail(err, "%s in %s is an IFUNC, which picks one of several functions at run time",
		     name, path);
		return error_hint(
			err, "probe those: `bpftrace-lite list 'uprobe/%s:*%s*'` may show them",
			path, name);
	}
	return probe->sites.count ? 0 : unknown_function(functions, path, name, err);
}
