#include "script/compile/mentions.h"

#include <ctype.h>

#include "base/containers/out.h"
#include "base/guard.h"

/* Just enough parser state to classify the next identifier. */
struct context {
	enum mention next;
	int depth; /* of braces and parentheses */
	/* The kind of the outermost open block, and the kind that a `{` would open here. */
	enum block {
		BLOCK_OTHER,
		BLOCK_ENUM,
		BLOCK_FUNCTION
	} block, coming;
};

static bool is_word(char c)
{
	return isalnum((u8)c) || c == '_' || c == '$' || (u8)c >= 0x80;
}

static bool is_octal(char c)
{
	return c >= '0' && c <= '7';
}

/* Reads the literal that opens at `at`, with the escapes of a line marker. Returns its end. */
static const char *read_literal(const char *at, struct out *text)
{
	const char quote = *at++;

	text->size = 0;
	for (; *at && *at != quote && *at != '\n'; at++) {
		if (*at != '\\' || !at[1]) {
			out_char(text, *at);
		} else if (is_octal(at[1]) && is_octal(at[2]) && is_octal(at[3])) {
			out_char(text, (char)((at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7)));
			at += 3;
		} else {
			at++;
			out_char(text, (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : *at));
		}
	}
	return at + (*at == quote);
}

/* A line marker is `# LINE "FILE" FLAGS`, where flag 1 means that the file is entered. */
static const char *read_directive(struct mentions *mentions, const char *at, struct out *scratch)
{
	at += 1 + strspn(at + 1, " 0123456789");
	if (*at == '"') {
		at = read_literal(at, scratch);
		if (!strncmp(at, " 1", 2) && out_text(scratch)[0] != '<')
			intern_string(&mentions->files, scratch->data);
	}
	return strchrnul(at, '\n');
}

static bool opens_tag(const struct interned *word)
{
	return !strcmp(word->bytes, "struct") || !strcmp(word->bytes, "union") ||
	       !strcmp(word->bytes, "enum");
}

/* The end of the parentheses that follow `at`. */
static const char *skip_parentheses(const char *at)
{
	for (int depth = 0; *at; at++) {
		depth += *at == '(';
		if (*at == ')' && --depth <= 0)
			return at + 1;
	}
	return at;
}

static const char *read_word(struct mentions *mentions, const char *at, struct context *context)
{
	const enum mention role = context->next;
	const char *end = at;
	struct interned *word;

	while (is_word(*end))
		end++;
	word = intern_bytes(&mentions->names, at, end - at);
	if (role == MENTION_TAG && !strcmp(word->bytes, "__attribute__"))
		return skip_parentheses(end);
	word->value |= role;
	if (role == MENTION_TAG && end[strspn(end, " \t\n")] == '{' &&
	    !(context->depth && context->block == BLOCK_FUNCTION))
		word->value |= MENTION_DEFINITION;
	if (role != MENTION_TAG)
		context->coming = strcmp(word->bytes, "enum") ? BLOCK_OTHER : BLOCK_ENUM;
	context->next = opens_tag(word) ? MENTION_TAG : MENTION_NAME;
	return end;
}

static const char *read_punctuation(const char *at, struct context *context)
{
	const bool is_arrow = at[0] == '-' && at[1] == '>';

	context->depth += (*at == '{' || *at == '(') - (*at == '}' || *at == ')');
	if (context->depth == 1 && (*at == '{' || *at == '('))
		context->block = *at == '{' ? context->coming : BLOCK_OTHER;
	context->coming = *at == ')' ? BLOCK_FUNCTION : BLOCK_OTHER;
	if (context->block == BLOCK_ENUM && context->depth == 1 && (*at == '{' || *at == ','))
		context->next = MENTION_ENUMERATOR;
	else
		context->next = is_arrow || *at == '.' ? MENTION_MEMBER : MENTION_NAME;
	return at + 1 + is_arrow;
}

void mentions_scan(struct mentions *mentions, const char *text)
{
	AUTO(out_free) struct out scratch = {};
	struct context context = { .next = MENTION_NAME };

	for (const char *at = text; *at;) {
		if (isspace((u8)*at))
			at++;
		else if (is_word(*at))
			at = read_word(mentions, at, &context);
		else if (*at == '#')
			at = read_directive(mentions, at, &scratch);
		else if (*at == '"' || *at == '\'')
			at = read_literal(at, &scratch);
		else
			at = read_punctuation(at, &context);
	}
}

void mentions_add(struct mentions *mentions, const char *name, u32 roles)
{
	intern_bytes(&mentions->names, name, strlen(name))->value |= roles;
}

void mentions_merge(struct mentions *mentions, const struct mentions *more)
{
	vec_for_each(name, &more->names.entries)
		mentions_add(mentions, (*name)->bytes, (*name)->value);
}

u32 mentions_of(const struct mentions *mentions, const char *name)
{
	const struct interned *word = intern_find(&mentions->names, name, strlen(name));

	return word ? word->value : 0;
}

void mentions_free(struct mentions *mentions)
{
	intern_free(&mentions->names);
	intern_free(&mentions->files);
}
