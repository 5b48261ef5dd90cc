/* The layouts of perf.data, and the reading of numbers that may be in the other byte order. */
#pragma once

#include <byteswap.h>

#include "base/containers/cursor.h"
#include "base/containers/out.h"
#include "records/stream/layouts.h"
#include "records/stream/record.h"

#define FILE_MAGIC 0x32454c4946524550ULL /* "PERFILE2" */
#define RECORD_SIZE_MAX 65528U
#define NAME_ALIGN 64

/* perf refuses an attr that is larger than its own, so we write the size that perf 6.1 has. */
#define WRITTEN_ATTR_SIZE PERF_ATTR_SIZE_VER7

/* perf's own record types, beside those of records/stream/record.h. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

#define EVENT_UPDATE_NAME 2
#define MISC_BUILD_ID_SIZE (1 << 15)

struct section {
	u64 offset, size;
};

/* A pipe has only the first two members. */
struct file_header {
	u64 magic;
	u64 size;
	u64 attr_size; /* of an attr and the section of its ids */
	struct section attrs, data, unused;
	u64 features[4];
};

#define PIPE_HEADER_SIZE offsetof(struct file_header, attr_size)

struct build_id_entry {
	struct perf_event_header header;
	s32 pid;
	u8 bytes[BUILD_ID_MAX];
	u8 size; /* with MISC_BUILD_ID_SIZE */
	u8 reserved[3];
	char path[];
};

struct wire {
	struct cursor cursor;
	bool swapped;
};

static inline u16 wire_u16(struct wire *wire)
{
	const u16 value = cursor_u16(&wire->cursor);

	return wire->swapped ? bswap_16(value) : value;
}

static inline u32 wire_u32(struct wire *wire)
{
	const u32 value = cursor_u32(&wire->cursor);

	return wire->swapped ? bswap_32(value) : value;
}

static inline u64 wire_u64(struct wire *wire)
{
	const u64 value = cursor_u64(&wire->cursor);

	return wire->swapped ? bswap_64(value) : value;
}

/* Takes the next `size` bytes, to be read on their own. */
static inline struct wire wire_part(struct wire *wire, u64 size)
{
	const void *part = cursor_take(&wire->cursor, size);

	return (struct wire){ cursor_over(part, part ? size : 0), wire->swapped };
}

/* perf's string: a u32 length, then text with a NUL and padding. */
static inline const char *wire_string(struct wire *wire)
{
	struct wire text = wire_part(wire, wire_u32(wire));

	return cursor_string(&text.cursor);
}

static inline void put_u32(struct out *out, u32 value)
{
	out_object(out, value);
}

static inline void put_u64(struct out *out, u64 value)
{
	out_object(out, value);
}

/* Text and its NUL, then zeroes up to a multiple of `step` bytes. */
static inline void put_padded(struct out *out, const char *text, size_t step)
{
	const size_t length = strlen(text);

	out_bytes(out, text, length);
	out_repeat(out, 0, ROUND_UP(length + 1, step) - length);
}

/* Pass the result of begin_record() to end_record(), which pads the record and sets its size. */
static inline size_t begin_record(struct out *out, u32 type)
{
	const struct perf_event_header header = { .type = type };

	out_object(out, header);
	return out->size - sizeof(header);
}

static inline void end_record(struct out *out, size_t start)
{
	const u16 size = ROUND_UP(out->size - start, sizeof(u64));

	out_repeat(out, 0, start + size - out->size);
	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}
