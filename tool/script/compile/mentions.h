/* Collects the identifiers and included files of a preprocessed script. */
#pragma once

#include "base/containers/intern.h"

/* How a name appears. A name may have several of these. */
enum mention {
	MENTION_NAME = 1,	 /* on its own: a typedef or an enumerator, perhaps */
	MENTION_MEMBER = 2,	 /* after . or -> */
	MENTION_TAG = 4,	 /* after struct, union or enum */
	MENTION_DEFINITION = 8,	 /* as the tag of a type that the script defines */
	MENTION_ENUMERATOR = 16, /* as a constant of an enum that the script defines */
	MENTION_KFUNC = 32,	 /* as a function that nothing declares */
};

struct mentions {
	struct intern names; /* the value is a set of enum mention */
	struct intern files;
};

/* `text` is the output of clang -E. */
void mentions_scan(struct mentions *mentions, const char *text);

void mentions_add(struct mentions *mentions, const char *name, u32 roles);

/* Adds the names of `more`. */
void mentions_merge(struct mentions *mentions, const struct mentions *more);

/* The set of enum mention for a name. */
u32 mentions_of(const struct mentions *mentions, const char *name);

void mentions_free(struct mentions *mentions);
