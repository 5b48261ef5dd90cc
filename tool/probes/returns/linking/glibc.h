/* Where glibc's tail calls through pointers lead: without this, getc() and dlopen() are refused. */
#pragma once

#include "probes/returns/linking/linkage.h"

/*
 * For a jump through the member at `offset` of a table of functions, in this body. Returns whether
 * its targets are known; there may be none.
 */
bool glibc_member_targets(struct module *module, const struct body *body, u64 offset,
			  place_list *targets);
