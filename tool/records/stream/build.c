#include "records/stream/build.h"

static void pad(struct out *out, size_t start)
{
	out_repeat(out, 0, -(out->size - start) % 8);
}

static void add_trailer(struct out *out, const struct event *event, struct record_origin origin)
{
	const u64 fields = event->attr.sample_id_all ? event->attr.sample_type : 0;
	const u64 id = event->ids.count ? event->ids.items[0] : 0;
	const u32 task[2] = { origin.pid, origin.tid }, cpu[2] = { origin.cpu, 0 };

	if (fields & PERF_SAMPLE_TID)
		out_object(out, task);
	if (fields & PERF_SAMPLE_TIME)
		out_object(out, origin.time);
	if (fields & PERF_SAMPLE_ID)
		out_object(out, id);
	if (fields & PERF_SAMPLE_STREAM_ID)
		out_object(out, id);
	if (fields & PERF_SAMPLE_CPU)
		out_object(out, cpu);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		out_object(out, id);
}

void build_sideband(struct out *out, const struct event *event, struct perf_event_header header,
		    struct record_origin origin, const void *fixed, size_t fixed_size,
		    const char *text)
{
	const size_t start = out->size;

	out_object(out, header);
	out_bytes(out, fixed, fixed_size);
	if (text) {
		out_bytes(out, text, strnlen(text, SIDEBAND_TEXT_MAX));
		out_char(out, '\0');
	}
	pad(out, start);
	add_trailer(out, event, origin);
	header.size = out->size - start;
	memcpy(out->data + start, &header, sizeof(header));
}

void build_private(struct out *out, enum private_kind kind, struct record_origin origin,
		   const void *body, size_t body_size)
{
	const struct private_head head = private_head(kind, origin, body_size);
	const size_t start = out->size;

	out_object(out, head);
	out_bytes(out, body, body_size);
	pad(out, start);
}

int put_records(struct record_sink *sink, const struct catalog *catalog, const void *records,
		size_t size, struct error *err)
{
	struct record record;

	for_each_record(header, records, size)
		if (record_parse(catalog, header, &record, err) || sink->put(sink, &record, err))
			return -1;
	return 0;
}

int put_new_private(struct record_sink *sink, enum private_kind kind, struct record_origin origin,
		    const void *body, size_t body_size, struct error *err)
{
	struct out record = {};
	int result;

	build_private(&record, kind, origin, body, body_size);
	result = put_records(sink, NULL, record.data, record.size, err);
	out_free(&record);
	return result;
}
