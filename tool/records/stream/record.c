#include "records/stream/record.h"

#include "base/containers/cursor.h"
#include "records/stream/private.h"

/* Those of a script's event and of a tracepoint in our streams, without stacks. */
#define PAYLOAD_FIELDS (STREAM_SAMPLE_FIELDS | PERF_SAMPLE_RAW)
#define TRACEPOINT_FIELDS (PAYLOAD_FIELDS | PERF_SAMPLE_PERIOD)

/* Newer than the oldest headers that we build with. */
#define BRANCH_HAS_COUNTERS (1ULL << 19)

/* The least body of each side-band type, and whether a string follows it. */
static const struct body_shape {
	u8 size;
	bool has_text;
} body_shapes[] = {
	[PERF_RECORD_MMAP] = { sizeof(struct mmap_body), true },
	[PERF_RECORD_LOST] = { sizeof(struct lost_body), false },
	[PERF_RECORD_COMM] = { sizeof(struct comm_body), true },
	[PERF_RECORD_EXIT] = { sizeof(struct task_body), false },
	[PERF_RECORD_THROTTLE] = { sizeof(struct throttle_body), false },
	[PERF_RECORD_UNTHROTTLE] = { sizeof(struct throttle_body), false },
	[PERF_RECORD_FORK] = { sizeof(struct task_body), false },
	[PERF_RECORD_MMAP2] = { sizeof(struct mmap2_body), true },
	[PERF_RECORD_LOST_SAMPLES] = { sizeof(struct lost_samples_body), false },
	[PERF_RECORD_SWITCH_CPU_WIDE] = { sizeof(struct switch_body), false },
	[PERF_RECORD_KSYMBOL] = { sizeof(struct ksymbol_body), true },
	[PERF_RECORD_BPF_EVENT] = { sizeof(struct bpf_event_body), false },
};

/* The number of 8-byte words that these fields take. On baseline x86-64 this is a call. */
static inline u32 words(u64 fields)
{
	return __builtin_popcountll(fields);
}

/* All events of a stream have their id in the same place. Id 0 is perf's for the first event. */
static ALWAYS_INLINE const struct event *event_of(const struct catalog *catalog,
						  const struct perf_event_header *header)
{
	const u64 *word = (const u64 *)(header + 1);
	const u32 count = (header->size - sizeof(*header)) / 8;
	const struct event *first;
	u64 fields;
	u32 at;

	/* A run numbers its events from 1, which spares each of its samples the look-up. */
	if (likely(catalog->live && header->type == PERF_RECORD_SAMPLE && count &&
		   word[0] - 1 < catalog->events.count))
		return catalog->events.items[word[0] - 1];
	if (unlikely(!catalog->events.count))
		return NULL;
	first = catalog->events.items[0];
	fields = first->attr.sample_type;
	if (catalog->events.count == 1 || !(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return first;
	if (header->type == PERF_RECORD_SAMPLE)
		at = first->layout.id_word;
	else if (!first->attr.sample_id_all)
		return first;
	else if (fields & PERF_SAMPLE_IDENTIFIER)
		at = count - 1;
	else
		at = count - 1 - words(fields & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
	if (unlikely(at >= count))
		return NULL;
	return word[at] ? table_get(&catalog->events_by_id, word[at]) : first;
}

static void take_read_values(struct cursor *cursor, u64 format, struct record *record)
{
	const u32 times =
		words(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	const u32 per_value = 1 + words(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	u64 values = 1;

	record->read_values = (const u64 *)cursor->at;
	if (format & PERF_FORMAT_GROUP)
		values = cursor_u64(cursor);
	cursor_take_array(cursor, times, 8);
	cursor_take_array(cursor, values, per_value * 8);
}

static ALWAYS_INLINE void take_raw(struct cursor *cursor, struct record *record)
{
	const struct script_payload_head *head;
	const u32 size = cursor_u32(cursor);

	record->body = head = cursor_take(cursor, size);
	record->body_size = size;
	if (!head || !event_is_from_script(record->event))
		return;
	if (unlikely(size < sizeof(*head) || size - sizeof(*head) < head->padding)) {
		cursor->failed = true;
		return;
	}
	record->body = head + 1;
	record->body_size = size - sizeof(*head) - head->padding;
}

static void skip_branches(struct cursor *cursor, u64 branch_fields)
{
	const u64 count = cursor_u64(cursor);

	if (branch_fields & PERF_SAMPLE_BRANCH_HW_INDEX)
		cursor_u64(cursor);
	cursor_take_array(cursor, count, branch_fields & BRANCH_HAS_COUNTERS ? 32 : 24);
}

static void take_user_state(struct cursor *cursor, const struct perf_event_attr *attr,
			    struct record *record)
{
	u64 size, used;

	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(cursor, attr->branch_sample_type);
	if ((uintptr_t)cursor->at % 8)
		cursor->failed = true;
	if (attr->sample_type & PERF_SAMPLE_REGS_USER && cursor_u64(cursor))
		record->user_regs = cursor_take_array(cursor, words(attr->sample_regs_user), 8);
	if (!(attr->sample_type & PERF_SAMPLE_STACK_USER) || !(size = cursor_u64(cursor)))
		return;
	record->user_stack = cursor_take(cursor, size);
	used = cursor_u64(cursor);
	record->user_stack_size = MIN(used, size);
}

static void take_link_register(struct cursor *cursor, u64 fields, struct record *record)
{
	const u64 between =
		PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION;

	cursor_take_array(cursor, words(fields & between), 8);
	if (cursor_u64(cursor))
		record->link_register = cursor_u64(cursor);
}

static ALWAYS_INLINE void take_leading_words(const u64 *word, u64 fields, struct record *record)
{
	word += !!(fields & PERF_SAMPLE_IDENTIFIER);
	if (fields & PERF_SAMPLE_IP)
		record->ip = *word++;
	if (fields & PERF_SAMPLE_TID) {
		record->pid = load_u32(word);
		record->tid = load_u32((const u32 *)word++ + 1);
	}
	if (fields & PERF_SAMPLE_TIME)
		record->time = *word++;
	if (fields & PERF_SAMPLE_ADDR)
		record->addr = *word++;
	word += !!(fields & PERF_SAMPLE_ID) + !!(fields & PERF_SAMPLE_STREAM_ID);
	if (fields & PERF_SAMPLE_CPU)
		record->cpu = load_u32(word++);
	record->period = fields & PERF_SAMPLE_PERIOD ? *word : record->event->attr.sample_period;
}

/* Parses only as far as the last field that we use. */
static ALWAYS_INLINE bool parse_sample(struct cursor *cursor, struct record *record, u64 fields)
{
	const struct perf_event_attr *attr = &record->event->attr;
	const u64 *leading = cursor_take(cursor, record->event->layout.leading_size);

	if (unlikely(!leading))
		return false;
	take_leading_words(leading, fields, record);
	if (fields & PERF_SAMPLE_READ)
		take_read_values(cursor, attr->read_format, record);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		const u64 depth = cursor_u64(cursor);

		record->callchain = cursor_take_array(cursor, depth, 8);
		record->callchain_depth = depth;
	}
	if (fields & PERF_SAMPLE_RAW)
		take_raw(cursor, record);
	if (fields & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR))
		take_user_state(cursor, attr, record);
	if (fields & PERF_SAMPLE_REGS_INTR && attr->sample_regs_intr == SAMPLE_LINK_REGISTER)
		take_link_register(cursor, fields, record);
	return !cursor->failed;
}

static bool parse_sideband(struct cursor *cursor, struct record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	const u64 fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
	const u32 type = record->header->type;
	const struct body_shape shape =
		type < ARRAY_SIZE(body_shapes) ? body_shapes[type] : (struct body_shape){};

	if (cursor_left(cursor) < words(fields) * 8 + shape.size)
		return false;
	record->body_size = cursor_left(cursor) - words(fields) * 8;
	record->body = cursor_take(cursor, record->body_size);
	if (fields & PERF_SAMPLE_TID) {
		record->pid = cursor_u32(cursor);
		record->tid = cursor_u32(cursor);
	}
	if (fields & PERF_SAMPLE_TIME)
		record->time = cursor_u64(cursor);
	cursor_take_array(cursor, words(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)), 8);
	if (fields & PERF_SAMPLE_CPU)
		record->cpu = cursor_u32(cursor);
	return !shape.has_text ||
	       memchr((const u8 *)record->body + shape.size, 0, record->body_size - shape.size);
}

/* The reader has already dropped foreign records of this type, and joined the parts of ours. */
static void parse_private(const struct private_head *head, struct record *record)
{
	record->time = head->time;
	record->pid = head->pid;
	record->tid = head->tid;
	record->cpu = head->cpu;
	record->private_kind = head->kind;
	record->body = head + 1;
	record->body_size = head->body_size;
}

static inline void clear(struct record *record, const struct perf_event_header *header)
{
	/* gcc would clear the whole with `rep stos`, which is slower than all the parsing. */
	memset(record, 0, offsetof(struct record, ip));
	memset(&record->ip, 0, sizeof(*record) - offsetof(struct record, ip));
	record->header = header;
	record->pid = record->tid = NO_TASK;
	record->cpu = NO_CPU;
}

static int fail_to_parse(const struct record *record, struct error *err)
{
	return fail(err, "a record of type %u %s", record->header->type,
		    record->event ? "is cut short" : "names no known event");
}

static inline struct cursor body_of(const struct perf_event_header *header)
{
	return (struct cursor){ .at = (const u8 *)(header + 1),
				.end = (const u8 *)header + header->size };
}

static NEVER_INLINE int parse_any_sample(struct record *record, struct error *err)
{
	struct cursor cursor = body_of(record->header);

	if (record->event && parse_sample(&cursor, record, record->event->attr.sample_type))
		return 0;
	return fail_to_parse(record, err);
}

static NEVER_INLINE int parse_other(const struct catalog *catalog, struct record *record,
				    struct error *err)
{
	const struct perf_event_header *header = record->header;
	struct cursor cursor = body_of(header);

	if (header->type == RECORD_PRIVATE) {
		parse_private((const struct private_head *)header, record);
		return 0;
	}
	if (unlikely(header->size < sizeof(*header)))
		return fail(err, "a record is shorter than its header");
	if (header->type >= RECORD_USER_TYPES) {
		record->body = cursor.at;
		record->body_size = cursor_left(&cursor);
		return 0;
	}
	record->event = event_of(catalog, header);
	return record->event && parse_sideband(&cursor, record) ? 0 : fail_to_parse(record, err);
}

int record_parse(const struct catalog *catalog, const struct perf_event_header *header,
		 struct record *record, struct error *err)
{
	struct cursor cursor = body_of(header);
	bool is_whole;
	u64 fields;

	clear(record, header);
	if (unlikely(header->type != PERF_RECORD_SAMPLE || header->size < sizeof(*header)))
		return parse_other(catalog, record, err);
	record->event = event_of(catalog, header);
	fields = record->event ? record->event->attr.sample_type : 0;
	/* The hot path. With the sample type a constant, parsing compiles to a few loads. */
	if (likely(fields == PAYLOAD_FIELDS))
		is_whole = parse_sample(&cursor, record, PAYLOAD_FIELDS);
	else if (fields == TRACEPOINT_FIELDS)
		is_whole = parse_sample(&cursor, record, TRACEPOINT_FIELDS);
	else
		return parse_any_sample(record, err);
	return likely(is_whole) ? 0 : fail_to_parse(record, err);
}

u64 record_time(const struct catalog *catalog, const struct perf_event_header *header)
{
	const u64 *word = (const u64 *)(header + 1);
	const struct event *event;
	u32 count, at;
	u64 fields;

	if (header->type == RECORD_PRIVATE)
		return ((const struct private_head *)header)->time;
	if (header->type >= RECORD_USER_TYPES || header->size < sizeof(*header))
		return 0;
	event = event_of(catalog, header);
	if (!event || !(event->attr.sample_type & PERF_SAMPLE_TIME))
		return 0;
	fields = event->attr.sample_type;
	count = (header->size - sizeof(*header)) / 8;
	if (header->type == PERF_RECORD_SAMPLE)
		at = event->layout.time_word;
	else if (event->attr.sample_id_all)
		at = count - words(fields & TRAILER_FIELDS & ~PERF_SAMPLE_TID);
	else
		return 0;
	return at < count ? word[at] : 0;
}

size_t record_size(const struct perf_event_header *header)
{
	const struct private_head *head = (const struct private_head *)header;

	if (header->type == RECORD_PRIVATE)
		return sizeof(*head) + ROUND_UP((size_t)head->body_size, 8);
	return header->size;
}
