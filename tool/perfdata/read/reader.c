#include "perfdata/read/reader.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "perfdata/header/attr.h"
#include "perfdata/header/tracing_data.h"
#include "perfdata/header/description.h"
#include "perfdata/own_records.h"
#include "perfdata/read/swap.h"

struct reader {
	struct input input;
	struct file_map map;
	struct catalog *catalog;
	struct recording recording;
	const char *name;
	struct out joined;   /* the private record that is being put together */
	struct out upgraded; /* the last MMAP2 of the old layout, in the new one */

	/* reader_open() reads ahead to the first record of the timeline, and holds it here. */
	bool holding;
	enum input_status held_status;
	const struct perf_event_header *held;

	bool opened; /* reader_open() has returned, so others now use the catalog */
	bool ended;  /* by PRIVATE_END */
	bool told_of_aux;
	u32 next_thread_file;
	VEC(char *) old_names; /* of renamed events, which a view may still point to */
};

static int take_attr(struct reader *reader, struct wire body, struct error *err)
{
	struct wire ahead = body;
	struct perf_event_attr attr;
	struct event *event;

	wire_u32(&ahead);
	attr_read(&body, wire_u32(&ahead) ?: PERF_ATTR_SIZE_VER0, &attr);
	if (body.cursor.failed)
		return fail(err, "damaged: an event's attributes are larger than their record");
	event = recording_add_event(reader->catalog, &attr, body, err);
	if (!event)
		return -1;
	if (reader->opened)
		features_complete_event(reader->catalog, event);
	return 0;
}

static void take_event_update(struct reader *reader, struct wire body)
{
	const u64 type = wire_u64(&body);
	struct event *event = table_get(&reader->catalog->events_by_id, wire_u64(&body));
	const char *name = cursor_string(&body.cursor);

	if (type != EVENT_UPDATE_NAME || !event || !*name || strcmp(name, event->name) == 0)
		return;
	vec_push(&reader->old_names, event->name);
	event->name = xstrdup(name);
}

static int take_tracing_data(struct reader *reader, struct wire body, struct error *err)
{
	struct features *features = &reader->recording.features;
	const u32 size = wire_u32(&body);

	if (size > FEATURES_SIZE_MAX)
		return fail(err, "damaged: its tracepoint formats claim to have %u bytes", size);
	if (input_take(&reader->input, size, features_start(features, HEADER_TRACING_DATA), err))
		return -1;
	if (!reader->opened)
		return 0;
	tracing_data_read(features, reader->catalog);
	vec_for_each(event, &reader->catalog->events)
		features_complete_event(reader->catalog, *event);
	return 0;
}

static int skip_aux_data(struct reader *reader, struct wire body, struct error *err)
{
	if (!reader->told_of_aux)
		notice("%s: skipping its AUX data (an instruction trace, such as Intel PT)",
		       reader->name);
	reader->told_of_aux = true;
	return input_take(&reader->input, wire_u64(&body), NULL, err);
}

/* Returns 1 if *header is now a record for the caller. */
static int take_private(struct reader *reader, struct perf_event_header **header, struct error *err)
{
	const int result = own_record_join(&reader->joined, *header, err);
	struct private_head *head = (void *)reader->joined.data;

	if (result <= 0)
		return result;
	if (own_record_is_of_catalog(head))
		return reader->opened ? 0 :
					own_catalog_read(head, reader->catalog,
							 &reader->recording.features, err);
	*header = &head->header;
	reader->ended = reader->recording.features.ours && head->kind == PRIVATE_END;
	return reader->recording.features.ours && !reader->ended;
}

/* Handles a record that is not the kernel's, and returns as above. Skips unknown types. */
static int take_user_record(struct reader *reader, struct perf_event_header **header,
			    struct error *err)
{
	struct wire body = { cursor_over(*header + 1, (*header)->size - sizeof(**header)),
			     reader->input.swapped };
	u64 feature;

	switch ((*header)->type) {
	case RECORD_FINISHED_ROUND:
		return 1;
	case RECORD_PRIVATE:
		return take_private(reader, header, err);
	case RECORD_ATTR:
		return take_attr(reader, body, err);
	case RECORD_TRACING_DATA:
		return take_tracing_data(reader, body, err);
	case RECORD_AUXTRACE:
		return skip_aux_data(reader, body, err);
	case RECORD_EVENT_UPDATE:
		take_event_update(reader, body);
		return 0;
	case RECORD_BUILD_ID:
		if (!reader->recording.features.ours)
			build_id_to_catalog((*header)->misc, body, reader->catalog);
		return 0;
	case RECORD_FEATURE:
		feature = wire_u64(&body);
		features_set(&reader->recording.features, feature, body.cursor);
		return 0;
	default:
		return 0;
	}
}

/* `perf record --threads` leaves data.0, data.1 and so on. Returns 1 if there is another. */
static int start_thread_file(struct reader *reader, struct error *err)
{
	char name[32];
	int fd;

	if (reader->recording.directory < 0)
		return 0;
	snprintf(name, sizeof(name), "data.%u", reader->next_thread_file);
	fd = open_regular(reader->recording.directory, name);
	if (fd < 0)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot open its file %s", name);
	close(reader->recording.fd);
	reader->recording.fd = reader->input.fd = fd;
	reader->next_thread_file++;
	input_start(&reader->input, 0, NO_LIMIT, READ_BUFFER_SIZE);
	return 1;
}

/*
 * In some kernels before Linux 3.16, MMAP2 has no prot and flags: its path starts
 * in their place. No prot starts with a printable byte, in either byte order. Inserts the two.
 */
static NEVER_INLINE struct perf_event_header *upgrade_mmap2(struct reader *reader,
							    struct perf_event_header *old)
{
	const size_t head = sizeof(*old) + offsetof(struct mmap2_body, prot);
	const u32 prot = PROT_READ | (old->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
	const u8 *path = (const u8 *)old + head;
	struct out *upgraded = &reader->upgraded;

	if (old->size <= head || old->size > RECORD_SIZE_MAX - sizeof(u64) || *path < ' ')
		return old;
	upgraded->size = 0;
	out_bytes(upgraded, old, head);
	put_u32(upgraded, reader->input.swapped ? bswap_32(prot) : prot);
	put_u32(upgraded, 0);
	out_bytes(upgraded, path, old->size - head);
	end_record(upgraded, 0);
	return (void *)upgraded->data;
}

static enum input_status next_record(struct reader *reader, struct perf_event_header **header,
				     struct error *err)
{
	while (!reader->ended) {
		const enum input_status status = input_next(&reader->input, header, err);
		int result;

		if (likely(status == INPUT_RECORD) &&
		    file_map_use(&reader->map, *header, (*header)->size, err))
			return INPUT_FAILED;
		if (unlikely(status == INPUT_END)) {
			result = start_thread_file(reader, err);
			if (result <= 0)
				return result;
		} else if (unlikely(status != INPUT_RECORD)) {
			return status;
		} else if (likely((*header)->type < RECORD_USER_TYPES)) {
			if (unlikely((*header)->type == PERF_RECORD_MMAP2))
				*header = upgrade_mmap2(reader, *header);
			if (unlikely(reader->input.swapped))
				swap_record(reader->catalog, *header);
			return INPUT_RECORD;
		} else {
			result = take_user_record(reader, header, err);
			if (result)
				return result;
		}
	}
	return INPUT_END;
}

enum input_status reader_next(struct reader *reader, const struct perf_event_header **header,
			      struct error *err)
{
	if (unlikely(reader->holding)) {
		reader->holding = false;
		*header = reader->held;
		return reader->held_status;
	}
	return next_record(reader, (struct perf_event_header **)header, err);
}

static void start_input(struct reader *reader)
{
	const struct recording *recording = &reader->recording;
	const struct section data = recording->header.data;

	reader->input.fd = recording->fd;
	reader->input.seekable = recording->seekable;
	reader->input.swapped = recording->features.swapped;

	/* The size is 0 if perf did not finish, or our write failed: then read to the end. */
	input_start(&reader->input, recording->is_pipe ? PIPE_HEADER_SIZE : data.offset,
		    data.size ? data.offset + data.size : NO_LIMIT, READ_BUFFER_SIZE);
	if (!reader->input.swapped)
		file_map_open(&reader->map, recording->fd,
			      MIN(recording->size, reader->input.limit));
	reader->input.mapped = reader->map.data;
	reader->input.mapped_size = reader->map.size;
}

static void tell_of_gaps(const struct reader *reader)
{
	u32 formatless = 0;

	vec_for_each(event, &reader->catalog->events)
		formatless += (*event)->kind == EVENT_TRACEPOINT && !(*event)->tracepoint;
	if (formatless && reader->held_status == INPUT_RECORD)
		notice("%s: the format of %u of its tracepoints is missing, so their fields are "
		       "too",
		       reader->name, formatless);
	if (features_have(&reader->recording.features, HEADER_STAT))
		notice("%s holds the counts of perf stat, which are not shown: use perf stat "
		       "report",
		       reader->name);
}

static void describe_perfs(struct catalog *catalog, const struct recording *recording)
{
	catalog->prints_like_perf = true;
	catalog->piped = recording->is_pipe;
	catalog->lacks_kernel_symbols = true;
	catalog->trusts_paths = true;
	catalog->has_data_mappings = true;
}

static int read_opening(struct reader *reader, struct error *err)
{
	start_input(reader);
	do {
		reader->held_status = reader_next(reader, &reader->held, err);
	} while (reader->held_status == INPUT_IDLE);
	if (reader->held_status == INPUT_FAILED)
		return -1;
	if (!reader->catalog->events.count)
		return fail(err, "the recording is incomplete: it describes no event");

	if (reader_is_perfs(reader))
		describe_perfs(reader->catalog, &reader->recording);
	features_to_catalog(&reader->recording.features, reader->catalog);
	reader->holding = reader->opened = true;
	tell_of_gaps(reader);
	return 0;
}

struct reader *reader_open(const struct reader_options *options, struct catalog *catalog,
			   struct error *err)
{
	struct reader *reader = NEW(struct reader);

	reader->catalog = catalog;
	reader->name = strcmp(options->path, "-") == 0 ? "standard input" : options->path;
	if (recording_open(&reader->recording, options->path, options->force, catalog, err) ||
	    read_opening(reader, err)) {
		error_prefix(err, "%s", reader->name);
		reader_free(reader);
		return NULL;
	}
	return reader;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	input_free(&reader->input);
	file_map_close(&reader->map);
	recording_close(&reader->recording);
	out_free(&reader->joined);
	out_free(&reader->upgraded);
	vec_for_each(name, &reader->old_names)
		free(*name);
	vec_free(&reader->old_names);
	free(reader);
}

bool reader_is_perfs(const struct reader *reader)
{
	return !reader->recording.features.ours;
}

bool reader_needs_sorting(const struct reader *reader)
{
	/* If side-band records have no times, perf sorts only a pipe. */
	return reader_is_perfs(reader) &&
	       (reader->recording.is_pipe || reader->catalog->events.items[0]->attr.sample_id_all);
}

const char *reader_name(const struct reader *reader)
{
	return reader->name;
}

const struct recording *reader_recording(const struct reader *reader)
{
	return &reader->recording;
}

struct file_map *reader_map(struct reader *reader)
{
	return &reader->map;
}

u64 reader_position(const struct reader *reader)
{
	return input_position(&reader->input);
}

bool reader_incomplete(const struct reader *reader)
{
	return reader->recording.cut || reader->input.cut ||
	       (reader->recording.features.ours && !reader->ended);
}
