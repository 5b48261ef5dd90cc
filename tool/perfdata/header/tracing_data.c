#include "perfdata/header/tracing_data.h"

#include <endian.h>
#include <unistd.h>

#include "perfdata/header/synthetic_tracepoint.h"
#include "perfdata/layout.h"
#include "records/tracepoint/format.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER == __BIG_ENDIAN)

static const char magic[] = { 23, 8, 68, 't', 'r', 'a', 'c', 'i', 'n', 'g' };

/* perf requires a description of ftrace's ring buffer, although it never uses it. */
static const char header_page[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";
static const char header_event[] = "# compressed entry header\n";

static void read_system(struct wire *wire, const char *system, bool ours, struct catalog *catalog)
{
	/* We write the formats of a script's events only for perf: our reader has their schemas. */
	const bool wanted = !ours || strcmp(system, SCRIPT_SYSTEM) != 0;

	for (u32 count = wire_u32(wire); count && !wire->cursor.failed; count--) {
		const struct cursor text = wire_part(wire, wire_u64(wire)).cursor;
		struct error
			ignored; /* the reader reports the events that end up without a format */

		if (wanted && cursor_left(&text))
			trace_formats_add(catalog->tracepoints, system, (const char *)text.at,
					  cursor_left(&text), &ignored);
	}
}

void tracing_data_read(const struct features *features, struct catalog *catalog)
{
	struct wire wire = features_get(features, HEADER_TRACING_DATA);
	const void *start = cursor_take(&wire.cursor, sizeof(magic));
	struct cursor strings;
	bool big_endian;
	u8 long_size;

	if (catalog->tracepoints || !start || memcmp(start, magic, sizeof(magic)) != 0)
		return;
	cursor_string(&wire.cursor); /* the version */
	big_endian = cursor_u8(&wire.cursor);
	wire.swapped = big_endian != HOST_IS_BIG_ENDIAN;
	long_size = cursor_u8(&wire.cursor) == 4 ? 4 : 8;
	catalog->tracepoints = trace_formats_create(big_endian, long_size, wire_u32(&wire));

	for (int header = 0; header < 2; header++) {
		cursor_string(&wire.cursor);
		wire_part(&wire, wire_u64(&wire));
	}
	read_system(&wire, "ftrace", features->ours, catalog);
	for (u32 count = wire_u32(&wire); count && !wire.cursor.failed; count--)
		read_system(&wire, cursor_string(&wire.cursor), features->ours, catalog);

	wire_part(&wire, wire_u32(&wire)); /* kallsyms, which perf leaves empty */
	strings = wire_part(&wire, wire_u32(&wire)).cursor;
	if (cursor_left(&strings))
		trace_formats_add_strings(catalog->tracepoints, (const char *)strings.at,
					  cursor_left(&strings));
}

static bool has_format(const struct event *event)
{
	return event->tracepoint || event_is_from_script(event);
}

bool tracing_data_needed(const struct catalog *catalog)
{
	vec_for_each(event, &catalog->events)
		if (has_format(*event))
			return true;
	return false;
}

static void write_text(struct out *out, const char *text)
{
	put_u64(out, strlen(text));
	out_string(out, text);
}

/* Writes each format as a system of its own. perf accepts a repeated system name. */
static void write_system(struct out *out, const struct event *event)
{
	struct out text = {};

	if (event->tracepoint)
		out_string(&text, trace_format_text(event->tracepoint));
	else
		synthetic_tracepoint_write(&text, event);
	put_padded(out, event->tracepoint ? trace_format_system(event->tracepoint) : SCRIPT_SYSTEM,
		   1);
	put_u32(out, 1);
	write_text(out, out_text(&text));
	out_free(&text);
}

static bool is_first_of_its_format(const struct catalog *catalog, const struct event *event)
{
	for (u32 i = 0; event->tracepoint && i < event->index; i++)
		if (catalog->events.items[i]->tracepoint == event->tracepoint)
			return false;
	return has_format(event);
}

void tracing_data_write(struct out *out, const struct catalog *catalog)
{
	const char *strings =
		catalog->tracepoints ? trace_formats_strings(catalog->tracepoints) : "";
	u32 systems = 0;

	out_object(out, magic);
	put_padded(out, "0.6", 1);
	out_char(out, HOST_IS_BIG_ENDIAN);
	out_char(out, sizeof(long));
	put_u32(out, getpagesize());
	put_padded(out, "header_page", 1);
	write_text(out, header_page);
	put_padded(out, "header_event", 1);
	write_text(out, header_event);
	put_u32(out, 0); /* ftrace's own formats */

	vec_for_each(event, &catalog->events)
		systems += is_first_of_its_format(catalog, *event);
	put_u32(out, systems);
	vec_for_each(event, &catalog->events)
		if (is_first_of_its_format(catalog, *event))
			write_system(out, *event);

	put_u32(out, 0); /* kallsyms */
	put_u32(out, strlen(strings));
	out_string(out, strings);
	put_u64(out, 0); /* command names */
}
