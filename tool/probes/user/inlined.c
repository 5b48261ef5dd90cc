#include "probes/user/inlined.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/arguments/plan.h"
#include "probes/user/copies.h"

/* If the copy begins with a loop, a probe there would count the rounds. */
static bool begins_with_loop(const struct user_functions *functions, struct inlined_copy *copy,
			     u64 bias)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(&copy->die, next, &base, &start, &end)) > 0;)
		if (end + bias > copy->entry && start < end &&
		    code_may_jump_to(functions, MAX(start + bias, copy->entry), end + bias,
				     copy->entry))
			return true;
	return false;
}

static bool holds(const user_function_refs *found, const struct user_function *function)
{
	vec_for_each(item, found)
		if ((*item)->offset == function->offset)
			return true;
	return false;
}

static void add_site(struct probe *probe, const struct user_functions *functions,
		     struct subprograms *subprograms, struct inlined_copy *copy, const char *name,
		     const struct user_function *caller)
{
	const u64 offset = user_code_offset(&functions->file, copy->entry);
	AUTO_FREE char *source = user_function_source_name(caller->name, false);
	AUTO_FREE char *site = xasprintf("%s inlined in %s", name, source ?: caller->name);
	AUTO(layout_free) struct layout layout;

	layout_of_inlined(functions, subprograms, copy, &layout);
	sites_add(&probe->sites, site, offset);
	vec_last(&probe->sites)->is_inlined = true;
	arguments_add_site(probe, offset, &layout, true);
}

struct inlined_outcome inlined_add_sites(struct probe *probe,
					 const struct user_functions *functions, const char *name,
					 const user_function_refs *found, bool may_probe)
{
	struct subprograms *subprograms = subprograms_open(functions);
	struct inlined_outcome outcome = {};
	inlined_copy_list copies = {};

	if (subprograms)
		subprograms_find_inlined(subprograms, found, name, &copies);
	vec_for_each(copy, &copies) {
		/* The variants of a constructor are inlined in each other. */
		const bool has_variants = is_structor(die_symbol(&copy->die) ?: "");
		const struct user_function *caller = user_function_at(
			functions,
			user_code_offset(&functions->file, copy->entry ?: copy->somewhere));

		/* Without a caller, the linker has dropped it. */
		if (!caller || (has_variants && holds(found, caller)))
			continue;
		if (may_probe && copy->entry && !has_variants && !(caller->flags & FUNCTION_GO) &&
		    !begins_with_loop(functions, copy, subprograms->info.bias)) {
			add_site(probe, functions, subprograms, copy, name, caller);
			outcome.probed++;
		} else {
			outcome.missed++;
			outcome.missed_in = outcome.missed_in ?: caller;
		}
	}
	vec_free(&copies);
	return outcome;
}
