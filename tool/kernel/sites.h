/* A site is one place where a probe attaches. A target with a wildcard has many. */
#pragma once

#include <string.h>

#include "base/containers/vec.h"
#include "base/error.h"

struct probe_site {
	char *name;
	u64 where;	 /* an address, a file offset or an id; 0 if the name is enough */
	u32 number;	 /* what probe() gives there, if the program calls it */
	bool is_inlined; /* a copy of a user function in one of its callers */
};

typedef VEC(struct probe_site) site_list;

void sites_add(site_list *sites, const char *name, u64 where);
void sites_free(site_list *sites);

/* Sorts by name and drops exact repeats. */
void sites_sort(site_list *sites);

/* Keeps one name for each place, so that aliases do not count a call twice. */
void sites_drop_aliases(site_list *sites);

/* Adds those of `all` whose name is, or matches, the pattern. */
void sites_select(site_list *sites, const site_list *all, const char *pattern);

/* Adds names near to `typed` to the error's hint, and makes its code ENOENT. Returns -1. */
int sites_suggest(const site_list *all, const char *typed, struct error *err);

static inline bool is_wildcard(const char *name)
{
	return strpbrk(name, "*?[");
}
