#include "probes/user/select.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/arguments/plan.h"
#include "probes/user/copies.h"
#include "probes/user/inlined.h"

/*
 * Only running an IFUNC's resolver tells which code this CPU gets, and we run no stranger's. But of
 * the libraries that the tool itself uses, libc and libm among them, the loader has the answer.
 */
static u64 resolve_indirect(const struct elf_file *file, const struct user_function *resolver)
{
	AUTO_FREE char *name = xstrndup(resolver->name, strcspn(resolver->name, "@"));
	const char *version = strchr(resolver->name, '@');
	const char *code =
		version ? dlvsym(RTLD_DEFAULT, name, version + 1) : dlsym(RTLD_DEFAULT, name);
	struct stat ours, theirs;
	Dl_info library;

	if (!code || !dladdr(code, &library) || stat(library.dli_fname, &ours) ||
	    fstat(file->fd, &theirs) || ours.st_dev != theirs.st_dev ||
	    ours.st_ino != theirs.st_ino)
		return 0;
	return user_code_offset(file, code - (const char *)library.dli_fbase);
}

static int unknown_function(const struct user_functions *functions, const char *name,
			    struct error *err)
{
	AUTO(sites_free) site_list known = { 0 };

	vec_for_each(site, &functions->all) {
		AUTO_FREE char *source = user_function_source_name(site->name, strchr(name, '('));

		sites_add(&known, source ?: site->name, 0);
	}
	fail(err, "%s has no function %s", functions->path, name);
	sites_suggest(&known, name, err);
	if (functions->stripped)
		error_hint(err,
			   "it is stripped: for more than it exports, install its debug symbols");
	return -1;
}

static bool is_clone(const struct user_function *function)
{
	return !(function->flags & FUNCTION_GO) &&
	       function->name[user_function_stem_length(function)] == '.';
}

/* What was asked for, and what the name was found to stand for. */
struct request {
	struct probe *probe;
	const struct user_functions *functions;
	const char *name;
	user_function_refs found;
	bool is_glob;
	bool wants_calls; /* rather than places in the code */
};

static void request_free(struct request *request)
{
	vec_free(&request->found);
}

static void plan_arguments(const struct request *request, const struct user_function *function)
{
	AUTO(layout_free) struct layout layout;

	layout_of_function(request->functions, subprograms_open(request->functions), function,
			   &layout);
	arguments_add_site(request->probe, function->offset, &layout,
			   is_clone(function) && strcmp(function->name, request->name) != 0);
}

/* Returns false for an IFUNC whose choice we cannot know. */
static bool add_site(const struct request *request, const struct user_function *function)
{
	struct user_function code = *function;

	if (function->flags & FUNCTION_INDIRECT) {
		code.offset = resolve_indirect(&request->functions->file, function);
		code.address += code.offset - function->offset;
	}
	if (!code.offset)
		return false;
	sites_add(&request->probe->sites, code.name, code.offset);
	if (request->wants_calls)
		plan_arguments(request, &code);
	return true;
}

/* An IFUNC that gcc makes for target_clones picks among clones that we have found. */
static int add_sites(const struct request *request, struct error *err)
{
	const char *path = request->functions->path, *name = request->name;
	bool unresolved = false, has_clones = false;

	vec_for_each(function, &request->found) {
		unresolved |= !add_site(request, *function);
		has_clones |= is_clone(*function);
	}
	sites_drop_aliases(&request->probe->sites);
	if (!unresolved || has_clones || request->is_glob)
		return request->probe->sites.count ?
			       0 :
			       unknown_function(request->functions, name, err);
	fail(err, "%s in %s is an IFUNC, which picks one of several functions at run time", name,
	     path);
	return error_hint(err, "probe those: `bpftrace-lite list 'uprobe/%s:*%s*'` may show them",
			  path, name);
}

static int select_address(const struct request *request, u64 address, struct error *err)
{
	const u64 offset = user_code_offset(&request->functions->file, address);
	const struct user_function *function = user_function_at(request->functions, offset);

	if (!offset)
		return fail(err, "%s has no code at %s", request->functions->path, request->name);
	sites_add(&request->probe->sites, request->name, offset);
	if (request->wants_calls && function && function->offset == offset &&
	    !(function->flags & FUNCTION_COLD)) {
		struct request named = *request;

		named.name = function->name;
		plan_arguments(&named, function);
	}
	return 0;
}

static bool parse_address(const char *name, u64 *address)
{
	char *end;

	*address = strtoull(name, &end, 16);
	return starts_with(name, "0x") && !*end;
}

static void keep_only(user_function_refs *found, bool (*is_wanted)(const struct user_function *))
{
	size_t kept = 0;

	vec_for_each(function, found)
		if (is_wanted(*function))
			found->items[kept++] = *function;
	found->count = kept;
}

static bool is_original(const struct user_function *function)
{
	return !is_clone(function);
}

static bool is_whole(const struct user_function *function)
{
	return !is_split_part(function);
}

static const struct user_function *first_unless(const user_function_refs *found,
						bool (*is_passed)(const struct user_function *))
{
	vec_for_each(function, found)
		if (!is_passed(*function))
			return *function;
	return NULL;
}

int select_functions(struct probe *probe, const struct user_functions *functions, const char *name,
		     struct error *err)
{
	AUTO(request_free) struct request request = { probe, functions, name, {}, false, false };
	u64 address;

	if (parse_address(name, &address))
		return select_address(&request, address, err);
	request.is_glob = user_functions_find(functions, name, &request.found);
	if (first_unless(&request.found, is_clone))
		keep_only(&request.found, is_original);
	return add_sites(&request, err);
}

/* Whether another program of the script is on the entry, or the return, of the same function. */
static bool has_partner(const struct probe *probe)
{
	vec_for_each(other, &probe->script->probes->all)
		if (other->target && !strcmp(other->target, probe->target) &&
		    probe_is(other, PROBE_RETURN) != probe_is(probe, PROBE_RETURN))
			return true;
	return false;
}

static const char *places(u32 count)
{
	return count == 1 ? "place" : "places";
}

static void tell_of_copies(const struct request *request, const struct inlined_outcome *inlined,
			   const struct user_function *part)
{
	const char *name = request->name;
	AUTO_FREE char *caller =
		inlined->missed ? user_function_source_name(inlined->missed_in->name, false) : NULL;

	if (inlined->probed)
		notice("%s is inlined in %u %s, probed too; the compiler may have merged or "
		       "repeated those calls",
		       name, inlined->probed, places(inlined->probed));
	if (inlined->missed)
		notice("%s is inlined in %u %s, as in %s, whose calls are missed", name,
		       inlined->missed, places(inlined->missed),
		       caller ?: inlined->missed_in->name);
	if (part && !inlined->probed && !inlined->missed)
		notice("the start of %s may be inlined in callers, which go on in %s: some calls "
		       "may be missed",
		       name, part->name);
	vec_for_each(function, &request->found) {
		const struct user_function *other =
			copies_find_folded(request->functions, &request->found, *function);
		AUTO_FREE char *source =
			other ? user_function_source_name(other->name, true) : NULL;

		if (!other)
			continue;
		notice("%s shares its code with %s, whose calls count too", name,
		       source ?: other->name);
		break;
	}
}

/* An inlined copy has no return to pair with its entry, so only entries alone are probed there. */
static int add_inlined(struct request *request, const struct user_function *part, struct error *err)
{
	struct probe *probe = request->probe;
	const bool returns = probe_is(probe, PROBE_RETURN), is_paired = has_partner(probe);
	struct inlined_outcome inlined;

	if (returns && is_paired && request->found.count)
		return 0;
	inlined = inlined_add_sites(probe, request->functions, request->name, &request->found,
				    !returns && !is_paired);
	if (inlined.probed)
		keep_only(&request->found, is_whole);
	if (request->found.count || inlined.probed) {
		tell_of_copies(request, &inlined, part);
	} else if (inlined.missed) {
		fail(err, "%s has %s only inlined in its callers, such as %s",
		     request->functions->path, request->name, inlined.missed_in->name);
		return error_hint(err, "probe a caller, or mark the function noinline");
	}
	return 0;
}

int select_calls(struct probe *probe, const struct user_functions *functions, const char *name,
		 struct error *err)
{
	AUTO(request_free) struct request request = { probe, functions, name, {}, false, true };
	const struct user_function *part;
	bool names_a_clone;
	u64 address;

	if (parse_address(name, &address))
		return select_address(&request, address, err);
	request.is_glob = user_functions_find(functions, name, &request.found);
	names_a_clone = request.found.count && is_clone(*request.found.items) &&
			!strcmp(name, (*request.found.items)->name);
	part = first_unless(&request.found, is_whole);
	copies_drop_repeats(functions, &request.found);
	if (!request.is_glob && !names_a_clone && add_inlined(&request, part, err))
		return -1;
	return add_sites(&request, err);
}
