#include "perfdata/own_records.h"

#include "base/alloc.h"
#include "records/schema/schema.h"
#include "records/stream/aggregate.h"

#define PART_SIZE (RECORD_SIZE_MAX - sizeof(struct private_head))

/* The size that this record type had when perf used it. perf 7.2 warns of anything shorter. */
#define PART_SIZE_MIN 80

/* The flags of PRIVATE_STREAM. */
#define STREAM_HAS_AGGREGATES 0x1
#define STREAM_HAS_STACK_AGGREGATES 0x2

void own_record_write(struct out *out, const struct private_head *head, const void *body)
{
	struct private_head part = *head;

	do {
		const size_t start = out->size;
		const u32 size = MIN(PART_SIZE, head->body_size - part.part_offset);

		out_object(out, part);
		if (size)
			out_bytes(out, (const u8 *)body + part.part_offset, size);
		if (out->size - start < PART_SIZE_MIN)
			out_repeat(out, 0, start + PART_SIZE_MIN - out->size);
		end_record(out, start);
		part.part_offset += size;
	} while (part.part_offset < head->body_size);
}

int own_record_join(struct out *whole, const struct perf_event_header *part, struct error *err)
{
	const struct private_head *head = (const void *)part;
	struct private_head *joined = (void *)whole->data;

	if (part->size < sizeof(*head) || head->magic != PRIVATE_MAGIC)
		return 0;
	if (head->version > PRIVATE_VERSION) {
		fail(err, "recorded in format version %u, and this release reads up to version %u",
		     head->version, PRIVATE_VERSION);
		return error_hint(err, "read it with a later bpftrace-lite, or with perf script");
	}
	if (head->body_size > PRIVATE_BODY_MAX)
		return fail(err, "damaged: a record claims to have %u bytes", head->body_size);

	if (!head->part_offset) {
		whole->size = 0;
		out_bytes(whole, head, sizeof(*head));
	} else if (whole->size != sizeof(*head) + head->part_offset || joined->kind != head->kind ||
		   joined->body_size != head->body_size || head->part_offset >= head->body_size) {
		return fail(err, "damaged: a part of a long record is missing");
	}
	out_bytes(whole, head + 1,
		  MIN(part->size - sizeof(*head), head->body_size - head->part_offset));
	joined = (void *)whole->data;
	joined->header.size = sizeof(*head);
	return whole->size == sizeof(*head) + head->body_size;
}

/* Writes `body` as a record, and empties it. */
static void write_opening(struct out *out, enum private_kind kind, struct out *body)
{
	const struct private_head head = private_head(kind, origin_at(0), body->size);

	own_record_write(out, &head, body->data);
	body->size = 0;
}

static u32 schema_index(const struct catalog *catalog, const struct schema *schema)
{
	for (u32 i = 0; i < catalog->schemas.count; i++)
		if (catalog->schemas.items[i] == schema)
			return i;
	return NO_SCHEMA;
}

static void put_counted(struct out *body, const struct event *event)
{
	put_u32(body, event->attr.type);
	put_u32(body, event->attr.freq);
	put_u64(body, event->attr.config);
	put_u64(body, event->attr.sample_period);
	out_string(body, event->name);
}

void own_catalog_write(struct out *out, const struct catalog *catalog,
		       const struct features *features)
{
	struct out body = {};

	put_u64(&body, (catalog->has_aggregates ? STREAM_HAS_AGGREGATES : 0) |
			       (catalog->has_stack_aggregates ? STREAM_HAS_STACK_AGGREGATES : 0));
	for (u32 i = 0; i < HEADER_FEATURES; i++) {
		if (!features_have(features, i))
			continue;
		put_u32(&body, i);
		put_u32(&body, features->contents[i].size);
		out_bytes(&body, features->contents[i].data, features->contents[i].size);
	}
	write_opening(out, PRIVATE_STREAM, &body);

	vec_for_each(schema, &catalog->schemas) {
		schema_encode(*schema, &body);
		write_opening(out, PRIVATE_SCHEMA, &body);
	}
	vec_for_each(event, &catalog->events) {
		put_u32(&body, (*event)->index);
		put_u32(&body, (*event)->kind);
		put_u32(&body, schema_index(catalog, (*event)->schema));
		put_u64(&body, (*event)->attr.sample_type);
		write_opening(out, PRIVATE_EVENT, &body);
	}
	if (catalog->counted.name) {
		put_counted(&body, &catalog->counted);
		write_opening(out, PRIVATE_COUNTED, &body);
	}
	out_free(&body);
}

static int read_stream(struct wire body, struct catalog *catalog, struct features *features,
		       struct error *err)
{
	const u64 flags = wire_u64(&body);

	features->ours = true;
	catalog->has_aggregates = flags & STREAM_HAS_AGGREGATES;
	catalog->has_stack_aggregates = flags & STREAM_HAS_STACK_AGGREGATES;
	while (cursor_left(&body.cursor)) {
		const u32 feature = wire_u32(&body);

		features_set(features, feature, wire_part(&body, wire_u32(&body)).cursor);
	}
	return body.cursor.failed ? fail(err, "damaged: its description is cut short") : 0;
}

static int read_event(struct wire body, struct catalog *catalog, struct error *err)
{
	const u32 index = wire_u32(&body), kind = wire_u32(&body), schema = wire_u32(&body);
	const u64 sample_type = wire_u64(&body);
	const bool of_script = kind == EVENT_SCRIPT || kind == EVENT_PRINT;
	struct perf_event_attr attr;
	struct event *event;

	if (body.cursor.failed || index >= catalog->events.count || kind > EVENT_SWITCH_OUT ||
	    (of_script && schema >= catalog->schemas.count))
		return fail(err, "damaged: the description of event %u is not valid", index);
	event = catalog->events.items[index];
	event->kind = kind;
	attr = event->attr;
	attr.sample_type = sample_type;
	event_change_attr(event, &attr);
	event->schema = schema < catalog->schemas.count ? catalog->schemas.items[schema] : NULL;
	return 0;
}

static int read_counted(struct wire body, struct event *event, struct error *err)
{
	event->attr.type = wire_u32(&body);
	event->attr.freq = !!wire_u32(&body);
	event->attr.config = wire_u64(&body);
	event->attr.sample_period = wire_u64(&body);
	if (body.cursor.failed || event->name)
		return fail(err, "damaged: the description of the counted event is not valid");
	event->name = xstrndup((const char *)body.cursor.at, cursor_left(&body.cursor));
	return 0;
}

int own_catalog_read(const struct private_head *head, struct catalog *catalog,
		     struct features *features, struct error *err)
{
	const struct wire body = { .cursor = cursor_over(head + 1, head->body_size) };
	struct schema *schema;

	if (head->kind == PRIVATE_STREAM)
		return read_stream(body, catalog, features, err);
	if (head->kind == PRIVATE_EVENT)
		return read_event(body, catalog, err);
	if (head->kind == PRIVATE_COUNTED)
		return read_counted(body, &catalog->counted, err);
	schema = schema_decode(head + 1, head->body_size, err);
	if (!schema)
		return -1;
	catalog_add_schema(catalog, schema);
	return 0;
}
