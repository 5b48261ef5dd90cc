/* The parts of a one-liner: C declarations, and blocks of statements after their probes. */
#pragma once

#include "base/containers/vec.h"
#include "base/error.h"

#define ONE_LINER_NAME "-x"

/* Of the typed text. */
struct extent {
	size_t start, end;
};

typedef VEC(struct extent) extent_list;

struct block {
	extent_list probes;
	struct extent body; /* inside the braces */
};

struct one_liner {
	const char *typed;
	char *code; /* the same, with spaces for comments and for the insides of literals */
	extent_list declarations;
	VEC(struct block) blocks;
};

/* `liner` keeps `typed`, and must be freed even after a failure. */
int one_liner_parse(const char *typed, struct one_liner *liner, struct error *err);
void one_liner_free(struct one_liner *liner);

/* Adds the pieces between the separators that are in no bracket, less a blank last one. */
void one_liner_split(const struct one_liner *liner, struct extent whole, char separator,
		     extent_list *pieces);

/* The identifier that comes next in the code from *at to `end`. False if there is none. */
bool one_liner_next_word(const struct one_liner *liner, size_t *at, size_t end,
			 struct extent *word);

/* If a bracket comes next after `at`, what is inside it. */
bool one_liner_arguments(const struct one_liner *liner, size_t at, struct extent *inside);

/* Whether it is like `is_write ? "write" : "read"`, which to C is an address. */
bool one_liner_is_choice_of_literals(const struct one_liner *liner, struct extent extent);

/* The code of the declarations that can name a variable. The caller frees it. */
char *one_liner_globals(const struct one_liner *liner);

/* The caller frees it. */
char *one_liner_text(const struct one_liner *liner, struct extent extent);

/* Makes an error that is already set point at this place. Returns -1. */
int one_liner_blame(const struct one_liner *liner, size_t offset, struct error *err);
