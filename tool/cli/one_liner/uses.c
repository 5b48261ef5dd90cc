#include "cli/one_liner/uses.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/guard.h"

static const struct update {
	const char *call, *macro;
	const char *value; /* the argument between the name and the keys, if there is one */
} updates[] = {
	{ "count", "COUNT", NULL },
	{ "hist", "HIST", "VALUE" },
	{ "sum", "SUM", "VALUE" },
	{ "minimum", "MINIMUM", "VALUE" },
	{ "maximum", "MAXIMUM", "VALUE" },
	{ "mean", "MEAN", "VALUE" },
	{ "stats", "STATS", "VALUE" },
	{ "stopwatch_start", "STOPWATCH", NULL },
	{ "stopwatch_stop", "STOPWATCH", "&ns" },
};

static bool reads(const struct one_liner *liner, struct extent extent, const char *text)
{
	return extent.end - extent.start == strlen(text) &&
	       !memcmp(liner->code + extent.start, text, strlen(text));
}

/* As the first argument of a macro, such as LINEAR_HIST(). */
static bool is_declared(const struct one_liner *liner, const char *name)
{
	vec_for_each(declaration, &liner->declarations) {
		struct extent macro, inside, first;
		size_t at = declaration->start;

		if (one_liner_next_word(liner, &at, declaration->end, &macro) &&
		    one_liner_arguments(liner, at, &inside) &&
		    one_liner_next_word(liner, &at, inside.end, &first) &&
		    reads(liner, first, name))
			return true;
	}
	return false;
}

static struct used_aggregate *find_or_add(used_list *used, const char *name)
{
	vec_for_each(aggregate, used)
		if (!strcmp(aggregate->name, name))
			return aggregate;
	vec_push(used, (struct used_aggregate){ .name = xstrdup(name) });
	return vec_last(used);
}

static int refuse_form(const struct update *update, struct error *err)
{
	const char *comma = update->value ? ", " : "", *value = update->value ?: "";

	fail_usage(err, "%s() takes a name of your choice first%s%s", update->call,
		   update->value ? ", and then " : "", value);
	return error_hint(err, "write %s(NAME%s%s), or %s(NAME%s%s, KEY...)", update->call, comma,
			  value, update->call, comma, value);
}

/* A stopwatch without a key has that of its thread. */
static int check_key_count(const struct used_aggregate *aggregate, size_t count, struct error *err)
{
	const size_t first = aggregate->types.count;

	if (count == first || (!strcmp(aggregate->macro, "STOPWATCH") && count + first == 1))
		return 0;
	fail_usage(err, "%s has %zu key%s here, and %zu in its first use", aggregate->name, count,
		   count == 1 ? "" : "s", first);
	return error_hint(err, "give them the same keys, or each use a name of its own");
}

static int add_use(const struct one_liner *liner, const struct update *update, struct extent call,
		   const extent_list *arguments, used_list *used, struct error *err)
{
	struct extent word = {}, first = arguments->count ? arguments->items[0] : word;
	AUTO_FREE char *name = one_liner_text(liner, first);
	const size_t first_key = update->value ? 2 : 1;
	struct used_aggregate *aggregate;
	extent_list keys = {};

	one_liner_next_word(liner, &first.start, first.end, &word);
	if (arguments->count < first_key || !*name || !reads(liner, word, name))
		return refuse_form(update, err);
	if (is_declared(liner, name))
		return 0;
	aggregate = find_or_add(used, name);
	aggregate->is_updated |= strcmp(update->call, "stopwatch_stop") != 0;
	for (size_t i = first_key; i < arguments->count; i++)
		vec_push(&keys, arguments->items[i]);
	if (!aggregate->uses.count) {
		aggregate->macro = update->macro;
		aggregate->first_use = word.start;
		while (aggregate->types.count < keys.count)
			vec_push(&aggregate->types, (struct key_type){});
	}
	vec_push(&aggregate->uses, (struct use){ call, arguments->items[first_key - 1].end, keys });
	return check_key_count(aggregate, keys.count, err);
}

static int find_in(const struct one_liner *liner, struct extent body, used_list *used,
		   struct error *err)
{
	for (struct extent word, inside;
	     one_liner_next_word(liner, &body.start, body.end, &word);) {
		for (size_t i = 0; i < ARRAY_SIZE(updates); i++) {
			extent_list arguments = {};
			int result;

			if (!reads(liner, word, updates[i].call) ||
			    !one_liner_arguments(liner, word.end, &inside))
				continue;
			one_liner_split(liner, inside, ',', &arguments);
			result = add_use(liner, &updates[i], word, &arguments, used, err);
			vec_free(&arguments);
			if (result)
				return one_liner_blame(liner, word.start, err);
		}
	}
	return 0;
}

int uses_find(const struct one_liner *liner, used_list *used, struct error *err)
{
	vec_for_each(block, &liner->blocks)
		if (find_in(liner, block->body, used, err))
			return -1;
	vec_for_each(aggregate, used) {
		if (aggregate->is_updated)
			continue;
		fail_usage(err, "nothing starts the stopwatch %s", aggregate->name);
		error_hint(err, "call stopwatch_start(%s) at another probe", aggregate->name);
		return one_liner_blame(liner, aggregate->first_use, err);
	}
	return 0;
}

void uses_free(used_list *used)
{
	vec_for_each(aggregate, used) {
		vec_for_each(use, &aggregate->uses)
			vec_free(&use->keys);
		vec_for_each(type, &aggregate->types)
			free(type->text);
		vec_free(&aggregate->uses);
		vec_free(&aggregate->types);
		free(aggregate->name);
	}
	vec_free(used);
}

static bool have_common_type(const struct key_type *a, const struct key_type *b)
{
	return a->class == b->class &&
	       (a->class != KEY_OTHER || (a->id == b->id && !strcmp(a->text, b->text)));
}

void uses_merge_type(struct key_type *into, struct key_type type)
{
	const bool is_array = type.is_array && (!into->text || into->is_array);
	const bool is_mixed = into->is_mixed || (into->text && !have_common_type(into, &type));
	const bool is_uneven =
		into->is_uneven || is_mixed ||
		(into->text && (into->size != type.size || into->is_signed != type.is_signed));

	if (into->class == KEY_INTEGER && type.class == KEY_INTEGER &&
	    into->is_signed != type.is_signed) {
		free(type.text);
		type = (struct key_type){ KEY_INTEGER, xstrdup("s64"), sizeof(s64),
					  .is_signed = true };
		SWAP(*into, type);
	} else if (!into->text || (into->class == type.class && into->class != KEY_OTHER &&
				   type.size > into->size)) {
		SWAP(*into, type);
	}
	into->is_array = is_array;
	into->is_uneven = is_uneven;
	into->is_mixed = is_mixed;
	free(type.text);
}

/* Not a keyword, a type or a macro. */
static bool can_name_member(const char *word)
{
	static const char *const reserved[] = { "char",	    "short",  "int",   "long",	 "signed",
						"unsigned", "void",   "const", "struct", "enum",
						"sizeof",   "typeof", "bool",  "true",	 "false" };
	const size_t length = strlen(word);

	if (strchr("su", *word) && word[1] && !word[1 + strspn(word + 1, "0123456789")])
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (!strcmp(word, reserved[i]))
			return false;
	return islower((u8)*word) && (length < 2 || strcmp(word + length - 2, "_t") != 0);
}

/* After the last name in its expression: comm for comm(), and fd for ctx->fd. */
static char *name_key(const struct one_liner *liner, struct extent key)
{
	char *name = xstrdup("key");

	for (struct extent word; one_liner_next_word(liner, &key.start, key.end, &word);) {
		AUTO_FREE char *text = one_liner_text(liner, word);

		if (can_name_member(text))
			SWAP(name, text);
	}
	return name;
}

char *uses_member_name(const struct one_liner *liner, const struct used_aggregate *aggregate,
		       size_t index)
{
	const struct extent *keys = aggregate->uses.items->keys.items;
	AUTO_FREE char *name = name_key(liner, keys[index]);
	u32 number = 1;

	for (size_t i = 0; i < index; i++) {
		AUTO_FREE char *earlier = name_key(liner, keys[i]);

		number += !strcmp(earlier, name);
	}
	return number > 1 ? xasprintf("%s_%u", name, number) : TAKE(name);
}

bool uses_is_untyped_stopwatch(const struct used_aggregate *aggregate)
{
	const struct key_type *type = aggregate->types.items;

	return !strcmp(aggregate->macro, "STOPWATCH") && aggregate->types.count == 1 &&
	       (type->class == KEY_INTEGER || type->class == KEY_POINTER);
}

void uses_declare(const struct one_liner *liner, const struct used_aggregate *aggregate,
		  struct out *out)
{
	const struct key_type *types = aggregate->types.items;
	const size_t count = types && types->text ? aggregate->types.count : 0;

	out_printf(out, "%s(%s", aggregate->macro, aggregate->name);
	if (count == 1 && !uses_is_untyped_stopwatch(aggregate))
		out_printf(out, ", %s", types->text);
	if (count > 1) {
		out_string(out, ", struct {");
		for (size_t i = 0; i < count; i++) {
			AUTO_FREE char *name = uses_member_name(liner, aggregate, i);

			out_printf(out, types[i].class == KEY_POINTER ? " %s%s;" : " %s %s;",
				   types[i].text, name);
		}
		out_string(out, " }");
	}
	out_string(out, ");");
}
