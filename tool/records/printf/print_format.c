#include "records/printf/print_format.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/escape.h"

struct compiler {
	struct field *next, *end; /* the arguments that are left */
	u32 taken;
	const char *spelling; /* of the conversion at hand */
	int spelling_size;
	struct error *err;
};

static bool is_integer(const struct field *field)
{
	return field->kind <= FIELD_ENUM && field->size <= sizeof(u64);
}

static bool is_word(const struct field *field)
{
	return field->kind == FIELD_POINTER || (is_integer(field) && field->size == sizeof(u64));
}

static bool fits(const struct conversion *conversion, const struct field *field)
{
	switch (conversion->kind) {
	case CONVERT_INTEGER:
	case CONVERT_CHAR:
		return conversion->size == sizeof(u64) ? is_word(field) :
							 is_integer(field) && !is_word(field);
	case CONVERT_STRING:
		return field->kind == FIELD_STRING || field->kind == FIELD_ENUM ||
		       (field->kind == FIELD_ARRAY && field[1].kind == FIELD_INTEGER &&
			field[1].size == 1);
	case CONVERT_FLOAT:
		return field->kind == FIELD_FLOAT;
	case CONVERT_POINTER:
	case CONVERT_SYMBOL:
		return is_word(field);
	case CONVERT_ERRNO:
		return is_integer(field) || is_word(field);
	case CONVERT_IPV4:
		return field->size == 4;
	case CONVERT_IPV6:
		return field->size == 16;
	case CONVERT_MAC:
		return field->size == 6;
	case CONVERT_HEX_BYTES:
		return field->kind != FIELD_POINTER && field->size;
	default:
		return is_integer(field);
	}
}

static const char *wanted_by(const struct conversion *conversion)
{
	static const char *const wanted[] = {
		[CONVERT_STRING] = "a string",
		[CONVERT_FLOAT] = "a floating-point number",
		[CONVERT_POINTER] = "a pointer or an integer of 8 bytes",
		[CONVERT_SYMBOL] = "a pointer or an integer of 8 bytes",
		[CONVERT_ERRNO] = "an integer or a pointer",
		[CONVERT_IPV4] = "an address of 4 bytes",
		[CONVERT_IPV6] = "an address of 16 bytes",
		[CONVERT_MAC] = "an address of 6 bytes",
		[CONVERT_HEX_BYTES] = "an array or a struct",
		[CONVERT_SIZE] = "an integer",
		[CONVERT_DURATION] = "an integer",
	};

	return wanted[conversion->kind]		       ?:
		       conversion->size == sizeof(u64) ? "an integer of 8 bytes" :
							 "an integer of up to 4 bytes";
}

static const char *cure_for(const struct conversion *conversion, const struct field *field)
{
	if (field->kind == FIELD_POINTER && conversion->kind == CONVERT_STRING)
		return "read the string with user_str(pointer) or kernel_str(pointer)";
	if (field->kind == FIELD_POINTER && conversion->kind >= CONVERT_IPV4 &&
	    conversion->kind <= CONVERT_MAC)
		return "pass the value itself: only the arguments are sent, not what they point at";
	if (field->kind == FIELD_POINTER)
		return "use %p";
	if (field->kind == FIELD_STRING)
		return "use %s";
	if (is_word(field))
		return field->is_signed ? "use %lld, or cast it" : "use %llu, or cast it";
	if (is_integer(field))
		return field->is_signed ? "use %d, or cast it" : "use %u, or cast it";
	if (conversion->kind == CONVERT_STRING && field->size == sizeof(u32))
		return "for a __data_loc field, write kernel_str(tracepoint_data(FIELD))";
	return "use %ph for its bytes, or send it with emit()";
}

static int refuse_argument(const struct compiler *compiler, const struct conversion *conversion,
			   const struct field *field)
{
	static const char *const kinds[] = {
		[FIELD_INTEGER] = "an integer", [FIELD_BOOL] = "a bool",
		[FIELD_ENUM] = "an enum",	[FIELD_FLOAT] = "a floating-point number",
		[FIELD_POINTER] = "a pointer",	[FIELD_STRING] = "a string",
		[FIELD_STRUCT] = "a struct",	[FIELD_ARRAY] = "an array",
	};
	AUTO_FREE char *size =
		field->kind == FIELD_POINTER || field->kind == FIELD_STRING ?
			NULL :
			xasprintf(" of %u byte%s", field->size, field->size == 1 ? "" : "s");

	fail(compiler->err, "%.*s takes %s, but argument %u is %s%s", compiler->spelling_size,
	     compiler->spelling, wanted_by(conversion), compiler->taken, kinds[field->kind],
	     size ?: "");
	return error_hint(compiler->err, "%s", cure_for(conversion, field));
}

static int take(struct compiler *compiler, const struct conversion *conversion,
		const struct field **argument)
{
	struct field *field = compiler->next;

	if (field == compiler->end)
		return fail(compiler->err, "%.*s has no argument", compiler->spelling_size,
			    compiler->spelling);
	compiler->next += field->extent;
	compiler->taken++;
	if (!fits(conversion, field))
		return refuse_argument(compiler, conversion, field);
	field->display = conversion->kind == CONVERT_SYMBOL ? DISPLAY_SYMBOL : DISPLAY_PLAIN;
	*argument = field;
	return 0;
}

static int bind_arguments(struct compiler *compiler, struct print_piece *piece)
{
	static const struct conversion star = { .kind = CONVERT_SIZE };
	const struct conversion *conversion = &piece->conversion;

	if (conversion->kind == CONVERT_UNKNOWN) {
		fail(compiler->err, "%.*s is not a conversion", compiler->spelling_size,
		     compiler->spelling);
		return error_hint(
			compiler->err,
			"there are %%d %%i %%u %%x %%X %%o %%c %%s %%f %%e %%g %%p %%pS %%ps "
			"%%pe %%pI4 %%pI6 %%pI6c %%pM %%ph %%pZ %%pT, and %%%% for itself");
	}
	if (MAX(conversion->width, conversion->precision) > CONVERSION_MAX_WIDTH)
		return fail(compiler->err, "%.*s: a width or a precision is %u at most",
			    compiler->spelling_size, compiler->spelling, CONVERSION_MAX_WIDTH);
	if (conversion->width == FROM_ARGUMENT && take(compiler, &star, &piece->width))
		return -1;
	if (conversion->precision == FROM_ARGUMENT && take(compiler, &star, &piece->precision))
		return -1;
	return take(compiler, conversion, &piece->argument);
}

/* Tabs in the format itself are not escaped: they make columns. */
static void add_text(struct print_piece *piece, const char *text, size_t size)
{
	escape_json(&piece->json, text, size);
	for (const char *tab; (tab = memchr(text, '\t', size)); text = tab + 1) {
		escape_text(&piece->text, text, tab - text);
		out_char(&piece->text, '\t');
		size -= tab + 1 - text;
	}
	escape_text(&piece->text, text, size);
}

static int compile_pieces(struct compiler *compiler, const char *text, struct print_format *format)
{
	vec_push(&format->pieces, (struct print_piece){});
	for (const char *percent; (percent = strchr(text, '%'));) {
		struct print_piece *piece = vec_last(&format->pieces);

		add_text(piece, text, percent - text);
		text = conversion_parse(percent, &piece->conversion);
		if (piece->conversion.kind == CONVERT_PERCENT) {
			add_text(piece, "%", 1);
			continue;
		}
		compiler->spelling = percent;
		compiler->spelling_size = (int)(text - percent);
		if (bind_arguments(compiler, piece))
			return -1;
		vec_push(&format->pieces, (struct print_piece){});
	}
	add_text(vec_last(&format->pieces), text,
		 strlen(text) - (*text && text[strlen(text) - 1] == '\n'));
	if (compiler->next != compiler->end)
		return fail(compiler->err, "the format has no conversion for argument %u",
			    compiler->taken + 1);
	return 0;
}

struct print_format *print_format_compile(const char *text, struct field *root, struct error *err)
{
	struct print_format *format;

	if (!root || root->kind != FIELD_STRUCT) {
		fail(err, "the arguments of a printf are no struct");
		return NULL;
	}
	format = NEW(struct print_format);
	if (!compile_pieces(&(struct compiler){ root + 1, root + root->extent, .err = err }, text,
			    format))
		return format;
	print_format_free(format);
	return NULL;
}

void print_format_free(struct print_format *format)
{
	if (!format)
		return;
	vec_for_each(piece, &format->pieces) {
		out_free(&piece->text);
		out_free(&piece->json);
	}
	vec_free(&format->pieces);
	free(format);
}
