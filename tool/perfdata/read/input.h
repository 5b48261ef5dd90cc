/* Cuts a file or pipe into records, and unpacks those that are compressed. */
#pragma once

#include <zstd.h>

#include "base/containers/out.h"
#include "perfdata/layout.h"

#define NO_LIMIT UINT64_MAX

/* The minimum holds any record. The usual size needs few reads, and stays in the CPU's cache. */
#define READ_BUFFER_MIN (64U << 10)
#define READ_BUFFER_SIZE (256U << 10)

enum input_status {
	INPUT_FAILED = -1,
	INPUT_END,
	INPUT_RECORD,
	INPUT_IDLE, /* a pipe is empty: the next call will wait */
};

struct read_buffer {
	u8 *data;
	size_t at, end, size;
};

/* Set `fd`, `seekable` and `swapped`, then call input_start(). */
struct input {
	int fd;
	bool seekable, swapped;
	bool idle;
	bool cut;   /* the data ended in the middle of a record, or before the limit */
	u64 offset; /* in the file, of the end of `raw` */
	u64 limit;
	const u8 *mapped; /* the start of the file, if the caller has mapped it */
	u64 mapped_size;  /* 0 if not; never past the limit */
	struct read_buffer raw, unpacked;
	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed; /* points into `raw` */
	bool unpacking;
};

/* Reads from `offset` up to `limit`. A pipe must already have been read as far as `offset`. */
void input_start(struct input *input, u64 offset, u64 limit, size_t buffer_size);
void input_free(struct input *input); /* but leaves `fd` open */

/* The record is aligned, and its header in native byte order. It may be changed unless mapped. */
enum input_status input_next(struct input *input, struct perf_event_header **header,
			     struct error *err);

/* Reads data that follows a record, such as an AUX trace. Skips it if `out` is NULL. */
int input_take(struct input *input, u64 size, struct out *out, struct error *err);

static inline u64 input_position(const struct input *input)
{
	return input->offset - (input->raw.end - input->raw.at);
}
