#include "cli/syntax.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "cli/command.h"

/* An option without a letter has this plus its index as its key. */
#define LONG_OPTION 0x100

struct option_effect {
	enum {
		SETS_FLAG,
		SETS_BITS,
		SETS_TEXT,
		SETS_COUNT,
		ADDS_TEXT,
		ADDS_RANGES,
		CALLS_ACTION,
		CALLS_PARSER,
	} kind;
	void *target;
	u32 number; /* the bits, or the largest value */
	void (*act)(void *target);
	word_parser *parse;
	u32 premises;
};

void option_group(struct syntax *syntax, enum option_group group, const char *heading)
{
	syntax->group = group;
	if (!heading)
		return;
	vec_push(&syntax->options, (struct argp_option){ .doc = heading, .group = group });
	vec_push(&syntax->effects, (struct option_effect){});
}

static void declare(struct syntax *syntax, const char *name, char letter, const char *value,
		    const char *doc, struct option_effect effect)
{
	const int key = letter ?: LONG_OPTION + (int)syntax->options.count;

	vec_push(&syntax->options, (struct argp_option){ name, key, value, doc ? 0 : OPTION_HIDDEN,
							 doc, syntax->group ?: GROUP_COMMAND });
	effect.premises = syntax->shared_premises;
	vec_push(&syntax->effects, effect);
}

void option_flag(struct syntax *syntax, const char *name, char letter, bool *flag, const char *doc)
{
	declare(syntax, name, letter, NULL, doc,
		(struct option_effect){ SETS_FLAG, .target = flag });
}

void option_bits(struct syntax *syntax, const char *name, u32 *mask, u32 bits, const char *doc)
{
	declare(syntax, name, 0, NULL, doc,
		(struct option_effect){ SETS_BITS, mask, .number = bits });
}

void option_action(struct syntax *syntax, const char *name, char letter, void (*act)(void *target),
		   void *target, const char *doc)
{
	declare(syntax, name, letter, NULL, doc,
		(struct option_effect){ CALLS_ACTION, target, .act = act });
}

void option_text(struct syntax *syntax, const char *name, char letter, const char *value,
		 const char **text, const char *doc)
{
	declare(syntax, name, letter, value, doc,
		(struct option_effect){ SETS_TEXT, .target = text });
}

void option_list(struct syntax *syntax, const char *name, char letter, const char *value,
		 string_list *list, const char *doc)
{
	declare(syntax, name, letter, value, doc,
		(struct option_effect){ ADDS_TEXT, .target = list });
}

void option_count(struct syntax *syntax, const char *name, u32 *count, u32 most, const char *doc)
{
	declare(syntax, name, 0, "N", doc,
		(struct option_effect){ SETS_COUNT, count, .number = most });
}

void option_ranges(struct syntax *syntax, const char *name, char letter, const char *value,
		   u32_list *list, u32 most, const char *doc)
{
	declare(syntax, name, letter, value, doc,
		(struct option_effect){ ADDS_RANGES, list, .number = most });
}

void option_parsed(struct syntax *syntax, const char *name, char letter, const char *value,
		   word_parser *parse, void *target, const char *doc)
{
	declare(syntax, name, letter, value, doc,
		(struct option_effect){ CALLS_PARSER, target, .parse = parse });
}

void option_add_optional_value(struct syntax *syntax, const char *value)
{
	vec_last(&syntax->options)->arg = value;
	vec_last(&syntax->options)->flags |= OPTION_ARG_OPTIONAL;
}

void option_add_premise(struct syntax *syntax, enum premise premise)
{
	vec_last(&syntax->effects)->premises |= PREMISE(premise);
}

static int apply(const struct option_effect *effect, const char *value, struct error *err)
{
	u64 count;

	switch (effect->kind) {
	case SETS_FLAG:
		*(bool *)effect->target = true;
		break;
	case SETS_BITS:
		*(u32 *)effect->target |= effect->number;
		break;
	case SETS_TEXT:
		*(const char **)effect->target = value;
		break;
	case SETS_COUNT:
		if (parse_unsigned(value, 1, effect->number, &count, err))
			return -1;
		*(u32 *)effect->target = count;
		break;
	case ADDS_TEXT:
		vec_push((string_list *)effect->target, value);
		break;
	case ADDS_RANGES:
		return parse_ranges(value, effect->number, effect->target, err);
	case CALLS_ACTION:
		effect->act(effect->target);
		break;
	case CALLS_PARSER:
		return effect->parse(value, effect->target, err);
	}
	return 0;
}

/* An error names the option as the user typed it. */
static void name_option(const struct argp_state *state, int key, struct error *err)
{
	const char *word = state->argv[state->next - 1];

	/* The last word is the option's value, unless the two are joined. */
	if (state->next > 2 && (word[0] != '-' || isdigit((u8)word[1]) || !word[1]))
		word = state->argv[state->next - 2];
	if (strncmp(word, "--", 2) == 0)
		error_prefix(err, "%.*s", (int)strcspn(word, "="), word);
	else if (key < LONG_OPTION)
		error_prefix(err, "-%c", key);
}

__attribute__((noreturn)) static void refuse(struct error *err)
{
	err->usage = true;
	exit(report_error(err));
}

static error_t take_option(struct syntax *syntax, int key, const char *value,
			   const struct argp_state *state)
{
	struct error err;

	for (size_t i = 0; i < syntax->effects.count; i++) {
		if (syntax->options.items[i].key != key)
			continue;
		syntax->current_word = state->argv[state->next - 1];
		if (syntax->premises)
			premises_note(syntax->premises, syntax->effects.items[i].premises,
				      syntax->options.items[i].name, key);
		if (!apply(&syntax->effects.items[i], value, &err))
			return 0;
		name_option(state, key, &err);
		refuse(&err);
	}
	return ARGP_ERR_UNKNOWN;
}

static error_t take_word(int key, char *value, struct argp_state *state)
{
	struct syntax *syntax = state->input;
	struct error err;

	if (key == ARGP_KEY_SUCCESS && syntax->check && syntax->check(syntax->checked, &err))
		refuse(&err);
	if (key != ARGP_KEY_ARG)
		return take_option(syntax, key, value, state);
	if (syntax->operand && !*syntax->operand)
		*syntax->operand = value;
	else if (!syntax->parse_operand)
		return ARGP_ERR_UNKNOWN;
	else if (syntax->parse_operand(value, syntax->context, &err))
		refuse(&err);
	return 0;
}

/* getopt would print an unknown option unescaped, and suggest nothing. */
static void refuse_unknown_option(const struct syntax *syntax, const char *command,
				  const char *word)
{
	AUTO_FREE char *typed = xstrndup(word, strcspn(word, "="));
	struct suggestions near = { .typed = typed };
	struct error err;

	vec_for_each(option, &syntax->options) {
		AUTO_FREE char *name = xasprintf("--%s", option->name ?: "");

		suggest_offer(&near, name);
	}
	fail_usage(&err, "%s has no option %s", command, typed);
	suggest_hint(&near, &err);
	error_hint(&err, "`" PROGRAM_NAME " %s --help` lists its options", command);
	exit(report_error(&err));
}

/* getopt takes any unambiguous beginning of a name; an exact one wins. */
static const struct argp_option *find_long(const struct syntax *syntax, const char *name)
{
	const size_t size = strcspn(name, "=");
	const struct argp_option *found = NULL;

	vec_for_each(option, &syntax->options)
		if (option->name && strncmp(option->name, name, size) == 0 &&
		    (!found || !option->name[size]))
			found = option;
	return found;
}

static bool needs_value(const struct argp_option *option)
{
	return option->arg && !(option->flags & OPTION_ARG_OPTIONAL);
}

/* Whether a word of short options, such as -gF, ends in one whose value is the next word. */
static bool shorts_take_next(const struct syntax *syntax, const char *letters)
{
	for (; *letters; letters++)
		vec_for_each(option, &syntax->options)
			if (option->key == *letters && needs_value(option))
				return !letters[1];
	return false;
}

bool syntax_takes_next(const struct syntax *syntax, const char *word)
{
	const struct argp_option *option;

	if (!starts_with(word, "--"))
		return word[0] == '-' && shorts_take_next(syntax, word + 1);
	option = find_long(syntax, word + 2);
	return option && needs_value(option) && !strchr(word, '=');
}

/* Returns the index of "--", or argc. */
static int check_words(const struct syntax *syntax, int argc, char **argv)
{
	int i;

	for (i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
		if (strcmp(argv[i], "-h") == 0)
			argv[i] = "--help";
		if (starts_with(argv[i], "--") && !find_long(syntax, argv[i] + 2))
			refuse_unknown_option(syntax, argv[0], argv[i]);
		i += syntax_takes_next(syntax, argv[i]);
	}
	return MIN(i, argc);
}

void syntax_parse(struct syntax *syntax, int argc, char **argv)
{
	static char name[64];
	struct argp argp = { .parser = take_word, .args_doc = syntax->usage, .doc = syntax->doc };
	int end;

	/* argp adds these two itself, so they stay only while the words are checked. */
	vec_push(&syntax->options, (struct argp_option){ .name = "help" });
	vec_push(&syntax->options, (struct argp_option){ .name = "usage" });
	end = check_words(syntax, argc, argv);
	syntax->options.count -= 2;
	vec_push(&syntax->options, (struct argp_option){});
	argp.options = syntax->options.items;
	if (syntax->command) {
		*syntax->command = end + 1 < argc ? argv + end + 1 : NULL;
		argc = end;
	}
	/* argp shows argv[0] in its help, and keeps a pointer to it. */
	argv = xmemdup(argv, (argc + 1) * sizeof(*argv));
	snprintf(name, sizeof(name), PROGRAM_NAME " %s", argv[0]);
	argv[0] = name;
	argv[argc] = NULL;
	argp_err_exit_status = EXIT_USAGE;
	if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, syntax))
		exit(EXIT_USAGE);
	free(argv);
	vec_free(&syntax->options);
	vec_free(&syntax->effects);
}
