/* The aggregates and stopwatches that a one-liner uses and does not declare. */
#pragma once

#include "base/containers/out.h"
#include "cli/one_liner/parse.h"

struct key_type {
	enum {
		KEY_OTHER,
		KEY_INTEGER, /* one that is shown as a plain number */
		KEY_POINTER,
		KEY_STRING,
	} class;
	char *text; /* in C; NULL until it is known */
	u32 size;
	u32 id; /* in the BTF, where the text may stand for several: blocks can reuse a tag */
	bool is_signed;
	bool is_array;	/* in every use, and never a literal */
	bool is_uneven; /* its uses would store it in different ways */
	bool is_mixed;	/* they have types that no one type can hold */
};

struct use {
	struct extent call; /* the word, such as count */
	size_t head_end;    /* of the arguments before the keys */
	extent_list keys;
};

struct used_aggregate {
	char *name;
	const char *macro; /* that declares it */
	size_t first_use;
	bool is_updated; /* not so a stopwatch that is only stopped */
	VEC(struct use) uses;
	VEC(struct key_type) types; /* one for each key of the first use */
};

typedef VEC(struct used_aggregate) used_list;

int uses_find(const struct one_liner *liner, used_list *used, struct error *err);
void uses_free(used_list *used);

/* Takes in the type that one use gives a key, and owns its text. Of two sizes, the larger wins. */
void uses_merge_type(struct key_type *into, struct key_type type);

/* Declared without a type, it takes any number or pointer as its key, or no key at all. */
bool uses_is_untyped_stopwatch(const struct used_aggregate *aggregate);

/* What the key's struct calls the member at `index`. The caller frees it. */
char *uses_member_name(const struct one_liner *liner, const struct used_aggregate *aggregate,
		       size_t index);

/* Appends its declaration, without a newline. Until their types are known, it has no keys. */
void uses_declare(const struct one_liner *liner, const struct used_aggregate *aggregate,
		  struct out *out);
