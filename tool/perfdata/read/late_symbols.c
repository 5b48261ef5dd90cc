#include "perfdata/read/late_symbols.h"

#include "base/guard.h"
#include "perfdata/own_records.h"
#include "perfdata/read/input.h"

/* A few kilobytes of compressed data could unpack to any amount. */
#define LATE_SYMBOLS_MAX (256U << 20)

void read_late_symbols(const struct recording *recording, struct out *records)
{
	const struct section data = recording->header.data;
	AUTO(input_free) struct input input = { .fd = recording->fd, .seekable = true };
	AUTO(out_free) struct out joined = {};
	struct perf_event_header *header;
	struct error ignored; /* the replay will meet it too */

	input_start(&input, recording->is_pipe ? PIPE_HEADER_SIZE : data.offset,
		    data.size ? data.offset + data.size : NO_LIMIT, READ_BUFFER_SIZE);
	while (records->size < LATE_SYMBOLS_MAX &&
	       input_next(&input, &header, &ignored) == INPUT_RECORD) {
		const struct private_head *head;

		if (header->type == RECORD_TRACING_DATA && header->size >= sizeof(*header) + 4 &&
		    input_take(&input, load_u32(header + 1), NULL, &ignored))
			return;
		if (header->type != RECORD_PRIVATE ||
		    own_record_join(&joined, header, &ignored) <= 0)
			continue;
		head = (const void *)joined.data;
		if (head->kind != PRIVATE_LATE_SYMBOLS || head->time)
			continue;
		out_bytes(records, head, sizeof(*head) + head->body_size);
		out_repeat(records, 0, -records->size % 8);
	}
}
