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
#include "views/annotate/annotate.h"
#include "views/diff/diff.h"

#include "targets.h"

#define MAGIC "PERFILE2"

/* The input's length picks the view, so that any recording can be a seed as it is. */
static size_t choice_for(struct cursor input)
{
	return cursor_left(&input) / 8;
}

static struct display_options options_for(size_t choice)
{
	static const char *const formats[] = { "text",	   "json",  "text",
					       "folded",   "trace", "flamegraph",
					       "perfetto", "pprof", "prometheus" };

	return (struct display_options){
		.view = { .name = formats[choice % ARRAY_SIZE(formats)],
			  .path = "/dev/null",
			  .shown = ~0U },
		.timeline.machine.symfs = "/nonexistent",
		.timeline.spans = { .during = choice % 5 == 4,
				    .off_cpu = choice % 10 == 9,
				    .wakers = choice % 20 == 9,
				    .slowest = choice % 10 == 4 },
	};
}

struct opened {
	int fd;
	struct catalog catalog;
	struct reader *reader; /* NULL if the recording is refused */
};

static void open_recording(struct opened *file, struct cursor input)
{
	struct error err;
	char path[64];

	*file = (struct opened){ .fd = memfd_create("recording", MFD_CLOEXEC) };
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	write_all(file->fd, input.at, cursor_left(&input));
	fchmod(file->fd, choice_for(input) % 7 < 4 ? 0600 : 0666); /* mapped, or read */
	file->reader = reader_open(&(struct reader_options){ .path = path }, &file->catalog, &err);
}

static void close_recording(struct opened *file)
{
	reader_free(file->reader);
	catalog_free(&file->catalog);
	close(file->fd);
}

static int replay(struct opened *file, struct record_sink *sink)
{
	struct error err;

	return replay_into(sink, file->reader, &file->catalog,
			   &(struct replay_options){ .bpf_programs = true }, &err);
}

static void show(struct opened *file, size_t choice)
{
	const struct display_options options = options_for(choice);
	AUTO(out_free) struct out text = {};
	struct display *display;
	struct error err;

	header_text(&text, reader_recording(file->reader), &file->catalog);
	display = display_create(&file->catalog, &options, &err);
	if (display && !replay(file, display_sink(display)))
		ledger_describe(&text, display_ledger(display));
	display_free(display);
}

static void annotate(struct opened *file)
{
	static const struct annotation_options options = { .assembly = true };
	AUTO(out_free) struct out text = {};
	struct error err;
	struct annotation *annotation = annotation_create(&file->catalog, &options, &err);

	if (annotation && !replay(file, annotation_sink(annotation)))
		annotation_text(annotation, &text, &err);
	annotation_free(annotation);
}

static bool read_side(struct diff *diff, const struct diff_options *options, enum side side,
		      struct cursor input)
{
	AUTO(close_recording) struct opened file;
	struct timeline *timeline;
	struct error err;
	bool is_read;

	open_recording(&file, input);
	if (!file.reader)
		return false;
	timeline = timeline_create(&file.catalog, &options->timeline,
				   diff_view(diff, side, "side", &file.catalog), &err);
	is_read = timeline && !replay(&file, timeline_sink(timeline));
	timeline_free(timeline);
	return is_read;
}

static void compare(struct cursor before, struct cursor after)
{
	static const char *const formats[] = { "text", "json", "folded", "flamegraph" };
	const struct diff_options options = {
		.view = { .name = formats[choice_for(after) % ARRAY_SIZE(formats)],
			  .path = "/dev/null" },
		.timeline = options_for(choice_for(before)).timeline,
	};
	struct error err;
	struct diff *diff = diff_create(&options, &err);

	if (diff && read_side(diff, &options, BEFORE, before) &&
	    read_side(diff, &options, AFTER, after))
		diff_write(diff, &err);
	diff_free(diff);
}

static void read_alone(struct cursor input)
{
	AUTO(close_recording) struct opened file;

	open_recording(&file, input);
	if (file.reader && choice_for(input) % 11 == 10)
		annotate(&file);
	else if (file.reader)
		show(&file, choice_for(input));
}

/* Two recordings in a row are compared. */
void fuzz_perf_data(struct cursor input)
{
	struct cursor rest = input;
	const u8 *second = cursor_take(&rest, strlen(MAGIC)) ?
				   memmem(rest.at, cursor_left(&rest), MAGIC, strlen(MAGIC)) :
				   NULL;

	if (second)
		compare((struct cursor){ .at = input.at, .end = second },
			(struct cursor){ .at = second, .end = input.end });
	else
		read_alone(input);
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
		order_add_private(order, misc % 32, (struct record_origin){ misc, 1, 1, 0 },
				  record + 1, size);
	else
		order_add(order, record, header.size);
}

void fuzz_records(struct cursor input)
{
	const struct display_options options = options_for(choice_for(input));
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
