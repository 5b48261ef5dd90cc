/* argp, with our way of splitting off COMMAND and of refusing an option. */
#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/containers/vec.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "cli/command.h"

typedef VEC(const struct argp_option *) option_list;

/* Fills the list from a tree of parsers. */
static void collect_options(const struct argp *argp, option_list *options)
{
	for (const struct argp_option *option = argp->options;
	     option && (option->name || option->key || option->doc || option->group); option++)
		vec_push(options, option);
	for (const struct argp_child *child = argp->children; child && child->argp; child++)
		collect_options(child->argp, options);
}

/* getopt would print an unknown option unescaped, and suggest nothing. */
static void refuse_unknown_option(const option_list *options, const char *command, const char *word)
{
	AUTO_FREE char *typed = xstrndup(word, strcspn(word, "="));
	struct suggestions near = { .typed = typed };
	struct error err;

	vec_for_each(option, options) {
		AUTO_FREE char *name = xasprintf("--%s", (*option)->name ?: "");

		suggest_offer(&near, name);
	}
	fail_usage(&err, "%s has no option %s", command, typed);
	suggest_hint(&near, &err);
	error_hint(&err, "`" PROGRAM_NAME " %s --help` lists its options", command);
	exit(report_error(&err));
}

/* getopt takes any unambiguous beginning of a name; an exact one wins. */
static const struct argp_option *find_long(const option_list *options, const char *name)
{
	const size_t size = strcspn(name, "=");
	const struct argp_option *found = NULL;

	vec_for_each(option, options)
		if ((*option)->name && strncmp((*option)->name, name, size) == 0 &&
		    (!found || !(*option)->name[size]))
			found = *option;
	return found;
}

static bool needs_value(const struct argp_option *option)
{
	while (option->flags & OPTION_ALIAS)
		option--;
	return option->arg && !(option->flags & OPTION_ARG_OPTIONAL);
}

/* Whether a word of short options, such as -gF, ends in one whose value is the next word. */
static bool shorts_take_next(const option_list *options, const char *letters)
{
	for (; *letters; letters++)
		vec_for_each(option, options)
			if ((*option)->key == *letters && needs_value(*option))
				return !letters[1];
	return false;
}

/* Returns the index of "--", or argc. */
static int check_words(const struct argp *argp, int argc, char **argv)
{
	static const struct argp_option argp_own[] = { { .name = "help" },
						       { .name = "usage" },
						       {} };
	option_list options = {};
	int i;

	collect_options(argp, &options);
	collect_options(&(struct argp){ .options = argp_own }, &options);
	for (i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
		if (strcmp(argv[i], "-h") == 0)
			argv[i] = "--help";
		if (strncmp(argv[i], "--", 2) == 0) {
			const struct argp_option *option = find_long(&options, argv[i] + 2);

			if (!option)
				refuse_unknown_option(&options, argv[0], argv[i]);
			else
				i += needs_value(option) && !strchr(argv[i], '=');
		} else if (argv[i][0] == '-') {
			i += shorts_take_next(&options, argv[i] + 1);
		}
	}
	vec_free(&options);
	return MIN(i, argc);
}

void parse_options(const struct argp *argp, int argc, char **argv, void *input,
		   char *const **command)
{
	static char name[64];
	const int end = check_words(argp, argc, argv);

	if (command) {
		*command = end + 1 < argc ? argv + end + 1 : NULL;
		argc = end;
	}
	/* argp shows argv[0] in its help, and keeps a pointer to it. */
	argv = xmemdup(argv, (argc + 1) * sizeof(*argv));
	snprintf(name, sizeof(name), PROGRAM_NAME " %s", argv[0]);
	argv[0] = name;
	argv[argc] = NULL;
	argp_err_exit_status = EXIT_USAGE;
	if (argp_parse(argp, argc, argv, ARGP_IN_ORDER, NULL, input))
		exit(EXIT_USAGE);
	free(argv);
}

/* Long keys repeat from parser to parser, so the option is named as the user typed it. */
void reject_option(const struct argp_state *state, int key, struct error *err)
{
	const char *word = state->argv[state->next - 1];

	if (key != ARGP_KEY_ARG && key < ARGP_KEY_END) {
		/* The last word is the option's value, unless the two are joined. */
		if (state->next > 2 && (word[0] != '-' || isdigit((u8)word[1]) || !word[1]))
			word = state->argv[state->next - 2];
		if (strncmp(word, "--", 2) == 0)
			error_prefix(err, "%.*s", (int)strcspn(word, "="), word);
		else if (key < LONG_OPTION)
			error_prefix(err, "-%c", key);
	}
	err->usage = true;
	exit(report_error(err));
}
