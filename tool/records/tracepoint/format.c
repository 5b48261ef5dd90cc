#include <dirent.h>
#include <dlfcn.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/trial.h"
#include "records/payload.h"
#include "records/tracepoint/program.h"

/* libtraceevent trusts lengths in the data, so it gets a copy with this much room. */
#define MAX_HIT_SIZE 0x10000U
#define COPY_SIZE (4 * MAX_HIT_SIZE)

static bool only_root_can_write(const char *path)
{
	struct stat status;

	return !stat(path, &status) && !status.st_uid && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static void load_plugin(struct trace_formats *formats, const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	const char *suffix = strrchr(name, '.');
	tep_plugin_load_func load;
	void *plugin;

	if (!suffix || strcmp(suffix, ".so") != 0 || !only_root_can_write(path))
		return;
	plugin = dlopen(path, RTLD_NOW | RTLD_NODELETE);
	if (!plugin)
		return;
	load = (tep_plugin_load_func)dlsym(plugin, TEP_PLUGIN_LOADER_NAME);
	if (load)
		load(formats->tep);
	vec_push(&formats->plugins, plugin);
}

/* tep_load_plugins() would also run what it finds through $HOME and the environment. */
static void load_plugins(struct trace_formats *formats)
{
	AUTO_FREE char *library = NULL, *parent = NULL, *folder = NULL;
	Dl_info info;
	DIR *listing;

	if (!dladdr(dlsym(RTLD_NEXT, "tep_alloc"), &info))
		return;
	library = xstrdup(info.dli_fname);
	parent = xasprintf("%s/traceevent", dirname(library));
	folder = xasprintf("%s/plugins", parent);
	listing =
		only_root_can_write(parent) && only_root_can_write(folder) ? opendir(folder) : NULL;
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));)
		load_plugin(formats, folder, entry->d_name);
	closedir(listing);
}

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
	formats->long_size = long_size == sizeof(u32) ? sizeof(u32) : sizeof(u64);
	formats->copy = xcalloc(1, COPY_SIZE);
	tep_set_file_bigendian(formats->tep, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(formats->tep, (int)formats->long_size);
	tep_set_page_size(formats->tep, (int)page_size);
	tep_set_flag(formats->tep, TEP_NSEC_OUTPUT);
	tep_set_function_resolver(formats->tep, resolve_symbol, formats);
	trace_seq_init(&formats->text);
	load_plugins(formats);
	return formats;
}

static void free_format(void *opaque)
{
	struct trace_format *format = opaque;

	trace_program_free(format->program);
	vec_free(&format->fields);
	free(format->text);
	free(format);
}

void trace_formats_free(struct trace_formats *formats)
{
	if (!formats)
		return;
	table_free(&formats->by_id, free_format);
	tep_free(formats->tep);
	vec_for_each(plugin, &formats->plugins)
		dlclose(*plugin);
	vec_free(&formats->plugins);
	trace_seq_destroy(&formats->text);
	out_free(&formats->strings);
	free(formats->copy);
	free(formats);
}

static void add_fields(struct trace_format *format, const struct tep_format_field *from,
		       bool common)
{
	for (; from; from = from->next) {
		const bool is_array = from->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC);
		const u32 element = from->elementsize;
		struct trace_field field = {
			.name = from->name ?: "",
			.offset = MIN((u32)from->offset, MAX_HIT_SIZE),
			.size = MIN((u32)from->size, MAX_HIT_SIZE),
			.element_size = !is_array				     ? 0 :
					element == 2 || element == 4 || element == 8 ? element :
										       1,
			.is_signed = from->flags & TEP_FIELD_IS_SIGNED,
			.is_string = is_array && from->type && strstr(from->type, "char") &&
				     !strstr(from->type, "unsigned") && !strchr(from->type, '*'),
			.is_pointer = from->flags & TEP_FIELD_IS_POINTER,
			.is_common = common,
			.is_dynamic = from->flags & TEP_FIELD_IS_DYNAMIC,
			.is_relative = from->flags & TEP_FIELD_IS_RELATIVE,
		};

		/* A system call's int comes in a whole register, and its format calls that
		 * unsigned. */
		if (field.size == sizeof(u64) && from->type &&
		    (!strcmp(from->type, "int") || !strcmp(from->type, "pid_t")))
			field.is_widened_int = true;
		format->least_size = MAX(format->least_size, field.offset + field.size);
		format->has_dynamic_fields |= field.is_dynamic;
		vec_push(&format->fields, field);
	}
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

/* An event whose print format is beyond the library is still added, and shows its fields. */
static void parse_with_library(void *opaque)
{
	struct format_text *format = opaque;

	if (tep_parse_format(format->tep, &format->event, format->text, format->size,
			     format->system))
		format->event = NULL;
}

static void print_with_library(const struct trace_format *format, const void *data, size_t size,
			       const struct payload_context *context);

static void print_blank_hit(void *opaque)
{
	const struct trace_format *format = opaque;
	AUTO_FREE void *blank = xcalloc(1, MAX_HIT_SIZE);

	print_with_library(format, blank, MIN(format->least_size, MAX_HIT_SIZE), NULL);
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
	format->least_size = sizeof(u16);
	format->has_symbols = prints_symbols(event);
	add_fields(format, event->format.common_fields, true);
	add_fields(format, event->format.fields, false);
	format->program = trace_program_compile(format);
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

		/* The library looks at the last three bytes without asking whether there are any.
		 */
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

u64 trace_load(const struct trace_formats *formats, const u8 *at, u32 size)
{
	switch (size) {
	case sizeof(u8):
		return *at;
	case sizeof(u16):
		return formats->swapped ? __builtin_bswap16(load_u16(at)) : load_u16(at);
	case sizeof(u32):
		return formats->swapped ? __builtin_bswap32(load_u32(at)) : load_u32(at);
	case sizeof(u64):
		return formats->swapped ? __builtin_bswap64(load_u64(at)) : load_u64(at);
	default:
		return 0;
	}
}

const u8 *trace_field_bytes(const struct trace_format *format, const struct trace_field *field,
			    const u8 *data, size_t size, u32 *length)
{
	u32 offset = field->offset;

	/* An array of no size takes the rest. */
	*length = field->size ?: size - offset;
	if (field->is_dynamic) {
		const u32 place = trace_load(format->formats, data + offset, field->size);

		offset = (place & 0xffff) + (field->is_relative ? offset + field->size : 0);
		*length = place >> 16;
	}
	return offset + *length <= size ? data + offset : NULL;
}

bool trace_hit_is_whole(const struct trace_format *format, const u8 *data, size_t size)
{
	u32 length;

	if (size < format->least_size || size > MAX_HIT_SIZE)
		return false;
	if (format->has_dynamic_fields)
		vec_for_each(field, &format->fields)
			if (field->is_dynamic &&
			    !trace_field_bytes(format, field, data, size, &length))
				return false;
	return true;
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

bool trace_format_print(struct out *out, const struct trace_format *format, const void *data,
			size_t size, const struct payload_context *context)
{
	const struct trace_seq *text = &format->formats->text;

	if (!trace_hit_is_whole(format, data, size))
		return false;
	if (format->program) {
		trace_program_print(out, format, data, size, context);
		return true;
	}
	print_with_library(format, data, size, context);
	escape_text(out, text->buffer, text->len ? strnlen(text->buffer, text->len) : 0);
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

	if (format->has_symbols && trace_hit_is_whole(format, data, size))
		print_with_library(format, data, size, &spy.context);
}
