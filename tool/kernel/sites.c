#include "kernel/sites.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text/suggest.h"

void sites_add(site_list *sites, const char *name, u64 where)
{
	vec_push(sites, (struct probe_site){ .name = xstrdup(name), .where = where });
}

void sites_free(site_list *sites)
{
	vec_for_each(site, sites)
		free(site->name);
	vec_free(sites);
}

static int compare_place(const void *a, const void *b)
{
	return COMPARE(((const struct probe_site *)a)->where,
		       ((const struct probe_site *)b)->where);
}

static int compare_name(const void *a, const void *b)
{
	return strcmp(((const struct probe_site *)a)->name, ((const struct probe_site *)b)->name) ?:
		       compare_place(a, b);
}

static void keep_distinct(site_list *sites, int (*compare)(const void *, const void *))
{
	size_t kept = 0;

	vec_sort(sites, compare);
	vec_for_each(site, sites) {
		if (kept && !compare(&sites->items[kept - 1], site))
			free(site->name);
		else
			sites->items[kept++] = *site;
	}
	sites->count = kept;
}

void sites_sort(site_list *sites)
{
	keep_distinct(sites, compare_name);
}

void sites_drop_aliases(site_list *sites)
{
	keep_distinct(sites, compare_place);
}

void sites_select(site_list *sites, const site_list *all, const char *pattern)
{
	const bool wildcard = is_wildcard(pattern);

	vec_for_each(site, all)
		if (!strcmp(pattern, site->name) || (wildcard && !fnmatch(pattern, site->name, 0)))
			sites_add(sites, site->name, site->where);
}

int sites_suggest(const site_list *all, const char *typed, struct error *err)
{
	struct suggestions near = { .typed = typed };

	err->code = ENOENT;
	if (is_wildcard(typed))
		return -1;
	vec_for_each(site, all)
		suggest_offer(&near, site->name);
	return suggest_hint(&near, err);
}
