/* Whole recordings, and bare ring records, each through the state and a view. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/files/file.h"
#include "base/guard.h"
#include "cli/display.h"
#include "kernel/events/perf_event.h"
#include "perfdata/header/text.h"
#include "records/schema/schema.h"
#include "timeline/order/order.h"
#include "timeline/replay/replay.h"

#include "targets.h"

/* The input's length picks the view, so that any recording can be a seed as it is. */
static struct display_options options_for(size_t size)
{
	static const char *const formats[] = { "text",	   "json",  "text",
					       "folded",   "trace", "flamegraph",
					       "perfetto", "pprof", "prometheus" };
	const size_t choice = size / 8;

	return (struct display_options){
		.view = { .name = formats[choice % ARRAY_SIZE(formats)],
			  .path = "/dev/null",
			  .shown = ~0U },
		.timeline.machine.symfs = "/nonexistent",
		.timeline.spans = { .during = choice % 5 == 4,
				    .off_cpu = choice % 10 == 9,
				    .slowest = choice % 10 == 4 },
	};
}

void fuzz_perf_data(struct cursor input)
{
	const struct display_options options = options_for(cursor_left(&input));
	AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
	AUTO(catalog_free) struct catalog catalog = {};
	AUTO(out_free) struct out header = {};
	struct display *display = NULL;
	struct reader *reader;
	struct error err;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	write_all(fd, input.at, cursor_left(&input));
	fchmod(fd, cursor_left(&input) / 8 % 7 < 4 ? 0600 : 0666); /* mapped, or read */
	reader = reader_open(&(struct reader_options){ .path = path }, &catalog, &err);
	if (reader) {
		header_text(&header, reader_recording(reader), &catalog);
		display = display_create(&catalog, &options, &err);
	}
	if (display) {
		replay_into(display_sink(display), reader, &catalog,
			    &(struct replay_options){ .bpf_programs = true }, &err);
		display_free(display);
	}
	reader_free(reader);
}

static void add_events(struct catalog *catalog)
{
	static const u64 extra_fields[] = {
		0,
		PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
		PERF_SAMPLE_RAW,
		PERF_SAMPLE_ADDR | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
			PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
	};

	for (size_t i = 0; i < ARRAY_SIZE(extra_fields); i++) {
		struct perf_event_attr attr = {
			.sample_type = extra_fields[i],
			.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
			.sample_regs_user = 0x1c0,
		};
		struct event *event;

		perf_attr_for_stream(&attr);
		event = catalog_add_event(catalog, &attr, "event");
		catalog_add_id(catalog, event, i + 1);
		if (extra_fields[i] == PERF_SAMPLE_RAW) {
			event->kind = EVENT_SCRIPT;
			catalog_add_schema(catalog, schema_unknown("event"));
			event->schema = *vec_last(&catalog->schemas);
		}
	}
}

/* Each record is a type, its misc bits, its body's length in words, and that body. */
static void add_record(struct cursor *input, struct order *order)
{
	const u8 type = cursor_u8(input);
	const u16 misc = cursor_u16(input);
	const size_t wanted = 8 * (size_t)cursor_u8(input);
	const size_t size = MIN(wanted, cursor_left(input) / 8 * 8);
	const struct perf_event_header header = { type, misc, sizeof(header) + size };
	u64 record[1 + UINT8_MAX];

	memcpy(record, &header, sizeof(header));
	cursor_copy(input, record + 1, size);
	if (type == RECORD_PRIVATE)
		order_add_private(order, misc % 16, (struct record_origin){ misc, 1, 1, 0 },
				  record + 1, size);
	else
		order_add(order, record, header.size);
}

void fuzz_records(struct cursor input)
{
	const struct display_options options = options_for(cursor_left(&input));
	AUTO(catalog_free) struct catalog catalog = { .has_stack_aggregates = true };
	struct order *order = order_create(&catalog);
	struct display *display;
	struct error err;

	add_events(&catalog);
	display = display_create(&catalog, &options, &err);
	if (display) {
		struct record_sink *sink = display_sink(display);

		while (cursor_left(&input))
			add_record(&input, order);
		while (order_release(order, UINT64_MAX, sink, NULL, &err))
			;
		sink->finish(sink, &err);
		display_free(display);
	}
	order_free(order);
}
