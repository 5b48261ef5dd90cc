/*
 * What a command accepts. It declares each option beside the variable that the option sets, and
 * syntax_parse() hands the lot to argp.
 */
#pragma once

#include <argp.h>

#include "base/containers/vec.h"
#include "cli/options/premises.h"

/* The groups of --help, in their order. */
enum option_group {
	GROUP_COMMAND = 1,
	GROUP_TARGET,
	GROUP_RUN,
	GROUP_CAPTURE,
	GROUP_FLIGHT,
	GROUP_COMPILE,
	GROUP_SCRIPT,
	GROUP_PROBES,
	GROUP_PAYLOADS,
	GROUP_SPANS,
	GROUP_VIEW,
};

/* Reads a word of the command line into `target`. A failure ends the program as a usage error. */
typedef int word_parser(const char *text, void *target, struct error *err);

struct syntax {
	const char *usage; /* what follows the options in the usage line */
	const char *doc;   /* what follows a \v comes after the options */

	/* The first operand goes to *operand, and others to the parser. Either may be NULL. */
	const char **operand;
	word_parser *parse_operand;
	void *context;
	char *const **command; /* if not NULL, gets what follows "--", or NULL */

	/* Runs after the last word, for options that depend on each other. */
	int (*check)(const void *checked, struct error *err);
	const void *checked;

	struct premises *premises; /* gets those of the options that are given; may be NULL */
	u32 shared_premises;	   /* of each option that is declared from now on */

	const char *current_word; /* as typed */
	enum option_group group;
	VEC(struct argp_option) options;
	VEC(struct option_effect) effects; /* one for each of those */
};

/* Later options belong to this group. The heading is NULL if the group gets it elsewhere. */
void option_group(struct syntax *syntax, enum option_group group, const char *heading);

/*
 * Each declares an option. `name` may be NULL or `letter` 0. `value` names the value in --help.
 * A NULL `doc` hides the option.
 */
void option_flag(struct syntax *syntax, const char *name, char letter, bool *flag, const char *doc);
void option_bits(struct syntax *syntax, const char *name, u32 *mask, u32 bits, const char *doc);
void option_action(struct syntax *syntax, const char *name, char letter, void (*act)(void *target),
		   void *target, const char *doc);
void option_text(struct syntax *syntax, const char *name, char letter, const char *value,
		 const char **text, const char *doc);

/* May be repeated. */
void option_list(struct syntax *syntax, const char *name, char letter, const char *value,
		 string_list *list, const char *doc);

/* N, from 1 to `most`. */
void option_count(struct syntax *syntax, const char *name, u32 *count, u32 most, const char *doc);

/* Numbers and ranges, such as 0,2-5. */
void option_ranges(struct syntax *syntax, const char *name, char letter, const char *value,
		   u32_list *list, u32 most, const char *doc);

/* Any other kind of value. */
void option_parsed(struct syntax *syntax, const char *name, char letter, const char *value,
		   word_parser *parse, void *target, const char *doc);

/* Gives the option declared last a value that may be left out. A parser then gets NULL. */
void option_add_optional_value(struct syntax *syntax, const char *value);

/* Gives the option declared last a premise. */
void option_add_premise(struct syntax *syntax, enum premise premise);

/* Parses and frees the declarations, or exits: after --help, or with EXIT_USAGE. */
void syntax_parse(struct syntax *syntax, int argc, char **argv);

/* Whether `word` is an option whose value is the next word. */
bool syntax_takes_next(const struct syntax *syntax, const char *word);
