#include "perfdata/header/description.h"

#include <time.h>

#include "base/alloc.h"
#include "perfdata/header/attr.h"
#include "perfdata/header/tracing_data.h"
#include "records/tracepoint/format.h"

#define CLOCK_DATA_VERSION 1

void build_id_to_catalog(u16 misc, struct wire body, struct catalog *catalog)
{
	const u16 mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct file_build_id id;
	const char *path;

	cursor_take(&body.cursor, sizeof(s32));
	cursor_copy(&body.cursor, id.bytes, sizeof(id.bytes));
	id.size = cursor_u8(&body.cursor);
	if (!(misc & MISC_BUILD_ID_SIZE) || id.size > BUILD_ID_MAX)
		id.size = BUILD_ID_MAX;
	cursor_take(&body.cursor, 3);
	path = cursor_string(&body.cursor);

	/* Skip a VM guest's files: their paths would be taken for the host's. */
	if (!*path || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	id.path = xstrdup(path);
	vec_push(&catalog->build_ids, id);
}

static void build_ids_to_catalog(struct wire entries, bool only_kernel, struct catalog *catalog)
{
	while (cursor_left(&entries.cursor)) {
		struct wire body;
		u16 misc;
		u64 size;

		wire_u32(&entries);
		misc = wire_u16(&entries);
		size = wire_u16(&entries);
		body = wire_part(&entries, size - sizeof(struct perf_event_header));
		if (!only_kernel ||
		    (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
			build_id_to_catalog(misc, body, catalog);
	}
}

static char *read_string(const struct features *features, enum header_feature feature)
{
	struct wire wire = features_get(features, feature);
	const char *text = wire_string(&wire);

	return wire.cursor.failed ? NULL : xstrdup(text);
}

static void read_machine(const struct features *features, struct catalog *catalog)
{
	struct wire cpus = features_get(features, HEADER_NRCPUS);
	struct wire words = features_get(features, HEADER_CMDLINE);
	struct wire clock = features_get(features, HEADER_CLOCK_DATA);

	catalog->hostname = read_string(features, HEADER_HOSTNAME);
	catalog->release = read_string(features, HEADER_OSRELEASE);
	catalog->arch = read_string(features, HEADER_ARCH);
	catalog->cpus_possible = wire_u32(&cpus);
	catalog->cpus_online = wire_u32(&cpus);

	for (u32 count = wire_u32(&words); count && cursor_left(&words.cursor); count--)
		vec_push(&catalog->command_line, xstrdup(wire_string(&words)));

	if (wire_u32(&clock) == CLOCK_DATA_VERSION) {
		wire_u32(&clock);
		catalog->reference_wall_ns = wire_u64(&clock);
		catalog->reference_ns = wire_u64(&clock);
	}
}

/* Descriptions and events match by position. */
static void read_event_names(struct wire wire, struct catalog *catalog)
{
	const u32 count = wire_u32(&wire), attr_size = wire_u32(&wire);

	for (u32 i = 0; i < count && i < catalog->events.count; i++) {
		struct event *event = catalog->events.items[i];
		const char *name;
		u32 ids;

		cursor_take(&wire.cursor, attr_size);
		ids = wire_u32(&wire);
		name = wire_string(&wire);
		cursor_take_array(&wire.cursor, ids, sizeof(u64));
		if (!*event->name) {
			free(event->name);
			event->name = xstrdup(name);
		}
	}
}

void features_complete_event(const struct catalog *catalog, struct event *event)
{
	struct out name = {};

	if (event->kind == EVENT_TRACEPOINT && catalog->tracepoints)
		event->tracepoint = trace_formats_find(catalog->tracepoints, event->attr.config);
	if (*event->name)
		return;

	if (event->tracepoint)
		out_printf(&name, "%s:%s", trace_format_system(event->tracepoint),
			   trace_format_name(event->tracepoint));
	else
		attr_name(&name, &event->attr);
	free(event->name);
	event->name = xstrdup(out_text(&name));
	out_free(&name);
}

void features_to_catalog(const struct features *features, struct catalog *catalog)
{
	read_machine(features, catalog);
	read_event_names(features_get(features, HEADER_EVENT_DESC), catalog);
	tracing_data_read(features, catalog);

	/*
	 * A list by path cannot tell a container's file from the host's. Our recordings have it
	 * only for perf, and identify their files by PRIVATE_FILE records.
	 */
	build_ids_to_catalog(features_get(features, HEADER_BUILD_ID), features->ours, catalog);
	vec_for_each(event, &catalog->events)
		features_complete_event(catalog, *event);
}

static void write_string(struct out *out, const char *text)
{
	const size_t length = strlen(text);

	put_u32(out, ROUND_UP(length + 1, NAME_ALIGN));
	put_padded(out, text, NAME_ALIGN);
}

static void write_event_descriptions(struct out *out, const struct catalog *catalog)
{
	put_u32(out, catalog->events.count);
	put_u32(out, WRITTEN_ATTR_SIZE);
	vec_for_each(item, &catalog->events) {
		const struct event *event = *item;

		attr_write(out, &event->attr);
		put_u32(out, event->ids.count);
		write_string(out, event->name);
		out_bytes(out, event->ids.items, event->ids.count * sizeof(u64));
	}
}

static void write_clock(struct features *features, const struct catalog *catalog)
{
	struct out *out = features_start(features, HEADER_CLOCK_DATA);

	put_u32(out, CLOCK_DATA_VERSION);
	put_u32(out, CLOCK_MONOTONIC);
	put_u64(out, catalog->reference_wall_ns);
	put_u64(out, catalog->reference_ns);
	put_u64(features_start(features, HEADER_CLOCKID), 1); /* its resolution */
}

void features_from_catalog(struct features *features, const struct catalog *catalog)
{
	struct out *out;

	write_string(features_start(features, HEADER_HOSTNAME), catalog->hostname ?: "");
	write_string(features_start(features, HEADER_OSRELEASE), catalog->release ?: "");
	write_string(features_start(features, HEADER_VERSION), "bpftrace-lite " VERSION);
	write_string(features_start(features, HEADER_ARCH), catalog->arch ?: "");

	out = features_start(features, HEADER_NRCPUS);
	put_u32(out, catalog->cpus_possible);
	put_u32(out, catalog->cpus_online);

	out = features_start(features, HEADER_CMDLINE);
	put_u32(out, catalog->command_line.count);
	vec_for_each(word, &catalog->command_line)
		write_string(out, *word);

	write_event_descriptions(features_start(features, HEADER_EVENT_DESC), catalog);
	if (catalog->reference_wall_ns)
		write_clock(features, catalog);
	if (tracing_data_needed(catalog))
		tracing_data_write(features_start(features, HEADER_TRACING_DATA), catalog);
}
