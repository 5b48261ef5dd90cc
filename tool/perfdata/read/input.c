#include "perfdata/read/input.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"

static struct read_buffer buffer_create(size_t size)
{
	return (struct read_buffer){ .data = xmalloc(size), .size = size };
}

void input_start(struct input *input, u64 offset, u64 limit, size_t buffer_size)
{
	input_free(input);
	input->raw = buffer_create(buffer_size);
	input->offset = offset;
	input->limit = limit;
	input->mapped_size = 0;
}

void input_free(struct input *input)
{
	free(input->raw.data);
	free(input->unpacked.data);
	ZSTD_freeDStream(input->zstd);
	input->raw = input->unpacked = (struct read_buffer){};
	input->zstd = NULL;
	input->unpacking = false;
}

static void buffer_compact(struct read_buffer *buffer)
{
	memmove(buffer->data, buffer->data + buffer->at, buffer->end - buffer->at);
	buffer->end -= buffer->at;
	buffer->at = 0;
}

/* The size of the record at the front, which may not have arrived in full. */
static size_t front_size(const struct input *input, const struct read_buffer *buffer)
{
	u16 size;

	if (buffer->end - buffer->at < sizeof(struct perf_event_header))
		return sizeof(struct perf_event_header);
	size = load_u16(buffer->data + buffer->at + offsetof(struct perf_event_header, size));
	return unlikely(input->swapped) ? bswap_16(size) : size;
}

static inline struct perf_event_header *take_record(const struct input *input,
						    struct read_buffer *buffer)
{
	const size_t size = front_size(input, buffer);
	struct perf_event_header *header;

	if (size < sizeof(*header) || size > buffer->end - buffer->at)
		return NULL;

	/* Some of perf's records have odd sizes. Align this one by moving it over used bytes. */
	header = (void *)(buffer->data + (buffer->at & ~(sizeof(u64) - 1)));
	if (unlikely(buffer->at % sizeof(u64)))
		memmove(header, buffer->data + buffer->at, size);
	buffer->at += size;

	if (unlikely(input->swapped))
		*header = (struct perf_event_header){ bswap_32(header->type),
						      bswap_16(header->misc), size };
	return header;
}

/* Returns the number of bytes added to `raw`: 0 at the end. */
static ssize_t read_more(struct input *input, struct error *err)
{
	struct read_buffer *raw = &input->raw;
	size_t room;
	ssize_t got;

	buffer_compact(raw);
	room = MIN(raw->size - raw->end, input->limit - input->offset);
	do {
		got = input->seekable ?
			      pread(input->fd, raw->data + raw->end, room, (off_t)input->offset) :
			      read(input->fd, raw->data + raw->end, room);
	} while (got < 0 && errno == EINTR);
	if (got < 0)
		return fail_errno(err, "cannot read");
	raw->end += got;
	input->offset += got;
	return got;
}

static int start_unpacking(struct input *input, const struct perf_event_header *header,
			   struct error *err)
{
	struct wire body = { cursor_over(header + 1, header->size - sizeof(*header)),
			     input->swapped };

	if (header->type == RECORD_COMPRESSED2)
		body = wire_part(&body, wire_u64(&body));
	if (!body.cursor.at)
		return fail(err, "damaged at byte %llu: compressed data is larger than its record",
			    input_position(input));
	if (!input->zstd) {
		input->zstd = ZSTD_createDStream();
		if (!input->zstd)
			return fail(err, "out of memory");
		input->unpacked = buffer_create(READ_BUFFER_SIZE);
	}
	input->packed = (ZSTD_inBuffer){ body.cursor.at, cursor_left(&body.cursor), 0 };
	input->unpacking = true;
	return 0;
}

static int unpack_more(struct input *input, struct error *err)
{
	struct read_buffer *unpacked = &input->unpacked;
	ZSTD_outBuffer room;
	size_t result;

	if (front_size(input, unpacked) < sizeof(struct perf_event_header))
		return fail(err, "damaged before byte %llu: a compressed record has no size",
			    input_position(input));
	buffer_compact(unpacked);
	room = (ZSTD_outBuffer){ unpacked->data, unpacked->size, unpacked->end };
	result = ZSTD_decompressStream(input->zstd, &room, &input->packed);
	if (ZSTD_isError(result))
		return fail(err, "damaged before byte %llu: cannot decompress: %s",
			    input_position(input), ZSTD_getErrorName(result));
	unpacked->end = room.pos;
	input->unpacking = input->packed.pos < input->packed.size || room.pos == room.size;
	return 0;
}

/* Returns INPUT_RECORD if it read more bytes, which may not yet be a whole record. */
static enum input_status refill(struct input *input, struct error *err)
{
	struct pollfd ready = { .fd = input->fd, .events = POLLIN };
	ssize_t got;

	if (front_size(input, &input->raw) < sizeof(struct perf_event_header)) {
		if (input->limit != NO_LIMIT || !input->seekable)
			return fail(err, "damaged at byte %llu: a record has no size",
				    input_position(input));
		/* A file that was never finished may end in zeroes after a crash. */
		input->cut = true;
		return INPUT_END;
	}

	input->idle = !input->seekable && !input->idle && poll(&ready, 1, 0) == 0;
	if (input->idle)
		return INPUT_IDLE;

	got = read_more(input, err);
	if (got)
		return got < 0 ? INPUT_FAILED : INPUT_RECORD;
	if (input->raw.end || input->unpacked.at < input->unpacked.end ||
	    (input->limit != NO_LIMIT && input->offset < input->limit))
		input->cut = true;
	return INPUT_END;
}

static inline bool is_compressed(const struct perf_event_header *header)
{
	return header->type == RECORD_COMPRESSED || header->type == RECORD_COMPRESSED2;
}

/* The fast path: a whole, aligned, uncompressed record in the mapped file. Else NULL. */
static inline struct perf_event_header *take_mapped(struct input *input)
{
	const u64 at = input->offset;
	const struct perf_event_header *header;

	if (at + sizeof(*header) > input->mapped_size || at % sizeof(u64) ||
	    input->raw.at != input->raw.end || input->zstd)
		return NULL;
	header = (const void *)(input->mapped + at);
	if (header->size < sizeof(*header) || header->size > input->mapped_size - at ||
	    is_compressed(header))
		return NULL;
	input->offset += header->size;
	return (struct perf_event_header *)header;
}

static NEVER_INLINE enum input_status
read_next(struct input *input, struct perf_event_header **header, struct error *err)
{
	for (;;) {
		enum input_status status;

		if (input->zstd) {
			*header = take_record(input, &input->unpacked);
			if (*header)
				return INPUT_RECORD;
			if (input->unpacking) {
				if (unpack_more(input, err))
					return INPUT_FAILED;
				continue;
			}
		}

		*header = take_record(input, &input->raw);
		if (unlikely(!*header)) {
			status = refill(input, err);
			if (status != INPUT_RECORD)
				return status;
		} else if (likely(!is_compressed(*header))) {
			return INPUT_RECORD;
		} else if (start_unpacking(input, *header, err)) {
			return INPUT_FAILED;
		}
	}
}

enum input_status input_next(struct input *input, struct perf_event_header **header,
			     struct error *err)
{
	*header = take_mapped(input);
	return *header ? INPUT_RECORD : read_next(input, header, err);
}

int input_take(struct input *input, u64 size, struct out *out, struct error *err)
{
	struct read_buffer *raw = &input->raw;

	if (input->unpacking)
		return fail(err, "damaged before byte %llu: bulk data within compressed records",
			    input_position(input));
	for (;;) {
		const size_t part = MIN(size, raw->end - raw->at);
		ssize_t got;

		if (out)
			out_bytes(out, raw->data + raw->at, part);
		raw->at += part;
		size -= part;
		if (!size)
			return 0;
		got = read_more(input, err);
		if (got <= 0) {
			input->cut = true;
			return (int)got;
		}
	}
}
