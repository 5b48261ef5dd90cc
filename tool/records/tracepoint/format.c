#include "records/tracepoint/format.h"

#include "base/alloc.h"
#include "base/containers/table.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/trial.h"
#include "records/tracepoint/json.h"
#include "records/tracepoint/plugins.h"
#include "records/tracepoint/program.h"

/* libtraceevent trusts lengths in the data, so it gets a copy with this much room. */
#define COPY_SIZE (4 * TRACE_HIT_MAX)

struct trace_formats {
	struct tep_handle *tep;
	struct table by_id;
	struct out strings;
	bool swapped; /* the records have the other byte order */

	/* For the one hit that libtraceevent is printing. */
	struct trace_seq text;
	u8 *copy;
	const struct payload_context *context;
};

struct trace_format {
	struct trace_formats *formats;
	struct tep_event *event;
	char *text;
	struct trace_layout layout;
	bool has_symbols;
	struct trace_program *program; /* NULL if only libtraceevent can print it */
};

static char *resolve_symbol(void *opaque, unsigned long long *address, char **module)
{
	const struct payload_context *context = ((struct trace_formats *)opaque)->context;
	u64 offset = 0;
	const char *name =
		context && context->symbol ? context->symbol(context, *address, &offset) : NULL;

	if (name)
		*address -= offset;
	*module = NULL;
	return (char *)name;
}

struct trace_formats *trace_formats_create(bool big_endian, u32 long_size, u32 page_size)
{
	struct trace_formats *formats = NEW(struct trace_formats);

	tep_set_loglevel(TEP_LOG_NONE);
	formats->tep = tep_alloc();
	if (!formats->tep)
		abort();
	formats->swapped = big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	formats->copy = xcalloc(1, COPY_SIZE);
	tep_set_file_bigendian(formats->tep, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(formats->tep, long_size == sizeof(u32) ? sizeof(u32) : sizeof(u64));
	tep_set_page_size(formats->tep, (int)page_size);
	tep_set_flag(formats->tep, TEP_NSEC_OUTPUT);
	tep_set_function_resolver(formats->tep, resolve_symbol, formats);
	trace_seq_init(&formats->text);
	trace_plugins_load(formats->tep);
	return formats;
}

static void free_format(void *opaque)
{
	struct trace_format *format = opaque;

	trace_program_free(format->program);
	vec_free(&format->layout.fields);
	free(format->text);
	free(format);
}

void trace_formats_free(struct trace_formats *formats)
{
	if (!formats)
		return;
	table_free(&formats->by_id, free_format);
	tep_free(formats->tep);
	trace_seq_destroy(&formats->text);
	out_free(&formats->strings);
	free(formats->copy);
	free(formats);
}

static bool prints_symbols(const struct tep_event *event)
{
	const char *text = event->print_fmt.format;

	for (; text && (text = strchr(text, 'p')); text++)
		if (text[1] && strchr("SsFf", text[1]) && text > event->print_fmt.format &&
		    strchr("%0123456789", text[-1]))
			return true;
	return event->handler;
}

struct format_text {
	struct tep_handle *tep;
	const char *system, *text;
	size_t size;
	struct tep_event *event;
};

/* If the library cannot parse the print format, it still adds the event and prints its fields. */
static void parse_with_library(void *opaque)
{
	struct format_text *format = opaque;

	if (tep_parse_format(format->tep, &format->event, format->text, format->size,
			     format->system))
		format->event = NULL;
}

/* Leaves the text in formats->text. */
static void print_with_library(const struct trace_format *format, const void *data, size_t size,
			       const struct payload_context *context)
{
	struct trace_formats *formats = format->formats;
	struct tep_record record = { .data = formats->copy, .size = (int)size };
	const u16 id = format->event->id;
	const u16 type = formats->swapped ? __builtin_bswap16(id) : id;

	/* The library picks the format by the type in the data: make that the one we checked. */
	memcpy(formats->copy, data, size);
	memcpy(formats->copy, &type, sizeof(type));
	formats->context = context;
	trace_seq_reset(&formats->text);
	tep_print_event(formats->tep, &formats->text, &record, "%s", TEP_PRINT_INFO);
	memset(formats->copy, 0, size);
}

static void print_blank_hit(void *opaque)
{
	const struct trace_format *format = opaque;
	AUTO_FREE void *blank = xcalloc(1, TRACE_HIT_MAX);

	print_with_library(format, blank, MIN(format->layout.least_size, TRACE_HIT_MAX), NULL);
}

/* The library crashes on many a damaged format, so each is tried in a child first. */
const struct trace_format *trace_formats_add(struct trace_formats *formats, const char *system,
					     const char *text, size_t size, struct error *err)
{
	struct format_text parsed = { formats->tep, system, text, size, NULL };
	struct trace_format *format;
	struct tep_event *event;

	if (survives(parse_with_library, &parsed))
		parse_with_library(&parsed);
	event = parsed.event;
	if (!event) {
		fail(err, "the format of a tracepoint in %s cannot be parsed", system);
		return NULL;
	}
	format = table_get(&formats->by_id, (u32)event->id);
	if (format)
		return format;
	format = NEW(struct trace_format);
	format->formats = formats;
	format->event = event;
	format->text = xstrndup(text, size);
	format->has_symbols = prints_symbols(event);
	format->layout = trace_layout_of(event, formats->swapped);
	format->program = trace_program_compile(event, &format->layout);
	if (!format->program && !survives(print_blank_hit, format))
		event->flags |= TEP_EVENT_FL_FAILED; /* which prints it field by field */
	table_put(&formats->by_id, (u32)event->id, format);
	return format;
}

/* Each line is: 0xffffffff82001234 : "text" */
void trace_formats_add_strings(struct trace_formats *formats, const char *text, size_t size)
{
	AUTO_FREE char *copy = xstrndup(text, size);
	char *rest = copy;

	out_string(&formats->strings, copy);
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *string = strstr(line, " : \"");

		/* The library reads the last three bytes, however short the string is. */
		if (string && strlen(string) >= strlen(" : \"ab\""))
			tep_register_print_string(formats->tep, string + strlen(" : "),
						  strtoull(line, NULL, 16));
	}
	out_text(&formats->strings);
}

const char *trace_formats_strings(const struct trace_formats *formats)
{
	return formats->strings.data ?: "";
}

const struct trace_format *trace_formats_find(const struct trace_formats *formats, u64 id)
{
	return formats ? table_get(&formats->by_id, id) : NULL;
}

const char *trace_format_system(const struct trace_format *format)
{
	return format->event->system;
}

const char *trace_format_name(const struct trace_format *format)
{
	return format->event->name;
}

const char *trace_format_text(const struct trace_format *format)
{
	return format->text;
}

bool trace_format_print(struct out *out, const struct trace_format *format, const void *data,
			size_t size, const struct payload_context *context)
{
	const struct trace_seq *text = &format->formats->text;

	if (!trace_hit_is_whole(&format->layout, data, size))
		return false;
	if (format->program) {
		trace_program_print(out, format->program, data, size, context);
		return true;
	}
	print_with_library(format, data, size, context);
	escape_text(out, text->buffer, text->len ? strnlen(text->buffer, text->len) : 0);
	return true;
}

bool trace_format_json(struct out *out, const struct trace_format *format, const void *data,
		       size_t size)
{
	if (!trace_hit_is_whole(&format->layout, data, size))
		return false;
	trace_fields_json(out, &format->layout, data, size);
	return true;
}

struct address_spy {
	struct payload_context context;
	void (*visit)(u64 address, void *context);
	void *visit_context;
};

static const char *note_address(const struct payload_context *context, u64 address, u64 *offset)
{
	const struct address_spy *spy = container_of(context, struct address_spy, context);

	spy->visit(address, spy->visit_context);
	*offset = 0;
	return NULL;
}

void trace_format_each_address(const struct trace_format *format, const void *data, size_t size,
			       void (*visit)(u64 address, void *context), void *context)
{
	const struct address_spy spy = { { .symbol = note_address }, visit, context };

	if (format->has_symbols && trace_hit_is_whole(&format->layout, data, size))
		print_with_library(format, data, size, &spy.context);
}
