/*
 * Our header takes clang three times as long to parse as a small script takes to compile. So the
 * #include lines that scripts begin with are precompiled, with the kernel types that they need, and
 * kept in the cache.
 */
#pragma once

#include "script/compile/clang.h"
#include "script/compile/mentions.h"

struct precompiled {
	struct out lines;	  /* the caller's */
	struct mentions mentions; /* in their code and in their macros */
	struct out kernel_types;  /* the vmlinux.h that was made for those */
	struct out image;
};

/* Makes it if the cache has none. False without a cache, or if this clang cannot make it. */
bool precompiled_get(const struct clang *model, const char *btf_path, struct precompiled *header);

/* Has later runs begin with it. */
bool precompiled_offer(const struct precompiled *header, struct clang *clang);

void precompiled_free(struct precompiled *header);
