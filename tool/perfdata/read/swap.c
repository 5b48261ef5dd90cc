#include "perfdata/read/swap.h"

#include "perfdata/layout.h"

/* In a layout, a digit is the size of a number to swap, and a dot is four bytes to leave alone. */
static const char attr_layout[] = "448888..4488884484224488";

static const char *const body_layouts[] = {
	[PERF_RECORD_MMAP] = "44888",	  [PERF_RECORD_LOST] = "88",
	[PERF_RECORD_COMM] = "44",	  [PERF_RECORD_EXIT] = "44448",
	[PERF_RECORD_THROTTLE] = "888",	  [PERF_RECORD_UNTHROTTLE] = "888",
	[PERF_RECORD_FORK] = "44448",	  [PERF_RECORD_MMAP2] = "44888448844",
	[PERF_RECORD_AUX] = "888",	  [PERF_RECORD_ITRACE_START] = "44",
	[PERF_RECORD_LOST_SAMPLES] = "8", [PERF_RECORD_SWITCH_CPU_WIDE] = "44",
	[PERF_RECORD_KSYMBOL] = "8422",	  [PERF_RECORD_BPF_EVENT] = "224",
};

struct field_layout {
	u64 bit;
	const char *layout;
};

static const struct field_layout sample_fields[] = {
	{ PERF_SAMPLE_IDENTIFIER, "8" }, { PERF_SAMPLE_IP, "8" },
	{ PERF_SAMPLE_TID, "44" },	 { PERF_SAMPLE_TIME, "8" },
	{ PERF_SAMPLE_ADDR, "8" },	 { PERF_SAMPLE_ID, "8" },
	{ PERF_SAMPLE_STREAM_ID, "8" },	 { PERF_SAMPLE_CPU, "44" },
	{ PERF_SAMPLE_PERIOD, "8" },	 {},
};

static const struct field_layout trailer_fields[] = {
	{ PERF_SAMPLE_TID, "44" },
	{ PERF_SAMPLE_TIME, "8" },
	{ PERF_SAMPLE_ID, "8" },
	{ PERF_SAMPLE_STREAM_ID, "8" },
	{ PERF_SAMPLE_CPU, "44" },
	{ PERF_SAMPLE_IDENTIFIER, "8" },
	{},
};

/* Swaps one number of `size` bytes, and returns it: 0 past the end. */
static u64 swap_number(struct cursor *cursor, size_t size)
{
	u8 *bytes = (u8 *)cursor_take(cursor, size);

	if (!bytes)
		return 0;
	for (size_t i = 0; i < size / 2; i++) {
		const u8 first = bytes[i];

		bytes[i] = bytes[size - 1 - i];
		bytes[size - 1 - i] = first;
	}
	return size == sizeof(u64) ? load_u64(bytes) : size == sizeof(u32) ? load_u32(bytes) : 0;
}

static void swap_layout(struct cursor *cursor, const char *layout)
{
	for (; *layout; layout++) {
		if (*layout == '.')
			cursor_take(cursor, sizeof(u32));
		else
			swap_number(cursor, *layout - '0');
	}
}

static void swap_words(struct cursor *cursor, u64 count)
{
	for (u64 i = 0; i < count && !cursor->failed; i++)
		swap_number(cursor, sizeof(u64));
}

static void swap_fields(struct cursor *cursor, const struct field_layout *fields, u64 sample_type)
{
	for (; fields->bit; fields++)
		if (sample_type & fields->bit)
			swap_layout(cursor, fields->layout);
}

static size_t count_bits(u64 bits)
{
	return __builtin_popcountll(bits);
}

void swap_attr(struct perf_event_attr *attr)
{
	struct cursor cursor = cursor_over(attr, sizeof(*attr));
	u8 *flags = (u8 *)(&attr->read_format + 1);

	swap_layout(&cursor, attr_layout);

	/* In the other byte order, bit-fields fill each byte from the opposite end. */
	for (size_t i = 0; i < sizeof(u64); i++) {
		u8 mirrored = 0;

		for (u32 bit = 0; bit < 8; bit++)
			mirrored |= (flags[i] >> bit & 1) << (7 - bit);
		flags[i] = mirrored;
	}
	attr->precise_ip = attr->precise_ip >> 1 | (attr->precise_ip & 1) << 1;
}

/* All events have the id in the same place, so the first event's sample_type locates it. */
static const struct perf_event_attr *find_attr(const struct catalog *catalog,
					       const struct perf_event_header *header)
{
	const struct event *event = catalog->events.items[0], *found;
	const u64 type = event->attr.sample_type;
	const size_t words = header->size / sizeof(u64) - 1;
	size_t index = 0;

	if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return &event->attr;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		index = count_bits(type & (header->type == PERF_RECORD_SAMPLE ?
						   PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							   PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR :
						   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
	if (index >= words)
		return &event->attr;
	if (header->type != PERF_RECORD_SAMPLE)
		index = words - 1 - index;
	found = table_get(&catalog->events_by_id, bswap_64(((const u64 *)(header + 1))[index]));
	return &(found ? found : event)->attr;
}

static void swap_read_values(struct cursor *cursor, u64 read_format)
{
	const u64 first = swap_number(cursor, sizeof(u64));
	const size_t extras = count_bits(read_format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));

	swap_words(cursor, count_bits(read_format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
						     PERF_FORMAT_TOTAL_TIME_RUNNING)));
	swap_words(cursor, read_format & PERF_FORMAT_GROUP ? first * (1 + extras) : extras);
}

static void swap_sample(struct cursor *cursor, const struct perf_event_attr *attr)
{
	const u64 type = attr->sample_type;

	swap_fields(cursor, sample_fields, type);
	if (type & PERF_SAMPLE_READ)
		swap_read_values(cursor, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		swap_words(cursor, swap_number(cursor, sizeof(u64)));
	if (type & PERF_SAMPLE_RAW)
		cursor_take(cursor, swap_number(cursor, sizeof(u32)));

	/* We use no later field that is narrower than a u64. */
	swap_words(cursor, cursor_left(cursor) / sizeof(u64));
}

static void swap_sideband(struct cursor *cursor, const struct perf_event_header *header,
			  const struct perf_event_attr *attr)
{
	size_t trailer_size = 0;

	if (header->type == PERF_RECORD_MMAP2 && header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		swap_layout(cursor, "44888......44");
	else if (header->type < ARRAY_SIZE(body_layouts) && body_layouts[header->type])
		swap_layout(cursor, body_layouts[header->type]);

	for (const struct field_layout *field = trailer_fields; field->bit; field++)
		trailer_size += attr->sample_type & field->bit ? sizeof(u64) : 0;
	if (!attr->sample_id_all || trailer_size > cursor_left(cursor))
		return;
	if (header->type == RECORD_CALLCHAIN_DEFERRED)
		swap_words(cursor, (cursor_left(cursor) - trailer_size) / sizeof(u64));
	cursor_take(cursor, cursor_left(cursor) - trailer_size);
	swap_fields(cursor, trailer_fields, attr->sample_type);
}

void swap_record(const struct catalog *catalog, struct perf_event_header *header)
{
	struct cursor cursor = cursor_over(header + 1, header->size - sizeof(*header));

	if (!catalog->events.count)
		return;
	if (header->type == PERF_RECORD_SAMPLE)
		swap_sample(&cursor, find_attr(catalog, header));
	else
		swap_sideband(&cursor, header, find_attr(catalog, header));
}
