#include "symbols/kernel/bpf_sources.h"

#include <linux/btf.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/containers/table.h"
#include "records/stream/bpf_program.h"
#include "records/stream/layouts.h"
#include "records/stream/private.h"
#include "symbols/range_map.h"

/* No record tells when a BTF object is freed. Past this size, those of no program are dropped. */
#define STRINGS_MAX (64 << 20)

struct btf_strings {
	struct refcount refs;
	u32 size;
	char text[];
};

struct bpf_sources {
	struct table strings;  /* by BTF id */
	size_t strings_added;  /* in bytes, since the last were dropped */
	struct table programs; /* by id */
	struct range_map loaded;
};

static void release_strings(struct refcount *object)
{
	free(container_of(object, struct btf_strings, refs));
}

static void release_source(struct refcount *object)
{
	struct bpf_source *source = container_of(object, struct bpf_source, refs);

	refcount_put(source->strings);
	vec_free(&source->lines);
	free(source);
}

static void put_object(void *object)
{
	refcount_put(object);
}

struct bpf_sources *bpf_sources_create(void)
{
	return NEW(struct bpf_sources);
}

void bpf_sources_free(struct bpf_sources *sources)
{
	if (!sources)
		return;
	range_map_free(&sources->loaded);
	table_free(&sources->programs, put_object);
	table_free(&sources->strings, put_object);
	free(sources);
}

static void drop_unused_strings(struct bpf_sources *sources)
{
	struct table used = {};

	table_for_each(slot, &sources->strings)
		if (((struct refcount *)slot->value)->owners > 1)
			table_put(&used, slot->key, refcount_get(slot->value));
	table_free(&sources->strings, put_object);
	sources->strings = used;
	sources->strings_added = 0;
}

/* Only the strings are read, so that types which our libbpf does not know are no obstacle. */
static void add_btf(struct bpf_sources *sources, const struct record *record)
{
	struct cursor body = cursor_over(record->body, record->body_size), btf;
	struct btf_strings *strings;
	struct bpf_btf_head head;
	struct btf_header header;
	const char *text;

	cursor_copy(&body, &head, sizeof(head));
	btf = body;
	cursor_copy(&body, &header, sizeof(header));
	cursor_take(&btf, (u64)header.hdr_len + header.str_off);
	text = cursor_take(&btf, header.str_len);
	if (body.failed || btf.failed || header.magic != BTF_MAGIC)
		return;
	if (sources->strings_added > STRINGS_MAX)
		drop_unused_strings(sources);
	strings = xcalloc(1, sizeof(*strings) + header.str_len + 1);
	strings->refs = (struct refcount){ .owners = 1, .release = release_strings };
	strings->size = header.str_len;
	memcpy(strings->text, text, header.str_len);
	sources->strings_added += sizeof(*strings) + strings->size;
	refcount_put(table_put(&sources->strings, head.id, &strings->refs));
}

static const char *string_at(const struct bpf_source *source, u32 offset)
{
	const struct btf_strings *strings = container_of(source->strings, struct btf_strings, refs);

	return strings->text + MIN(offset, strings->size);
}

static const u8 *item_at(const struct bpf_program_details *details, enum bpf_array which, u32 index)
{
	const struct bpf_program_array *array = &details->arrays[which];

	return array->items && index < array->count ?
		       array->items + (size_t)index * array->item_size :
		       NULL;
}

/* Adds the lines from `next` on that lie in one function. Returns the first that does not. */
static u32 add_function(struct bpf_source *source, const struct bpf_program_details *details,
			u32 next, u64 start, u64 end)
{
	for (const u32 first = next;; next++) {
		const u8 *item = item_at(details, BPF_ARRAY_LINE_INFO, next);
		const u8 *place = item_at(details, BPF_ARRAY_LINE_ADDRESSES, next);
		const u64 address = place ? load_u64(place) : 0;
		struct bpf_line_info info;

		if (!item || !place || address < start || address >= end)
			return next;
		memcpy(&info, item, sizeof(info));
		if (next != first)
			vec_last(&source->lines)->end = address;
		vec_push(&source->lines, (struct bpf_line){
						 .start = address,
						 .end = end,
						 .function = start,
						 .file = string_at(source, info.file_name_off),
						 .text = string_at(source, info.line_off),
						 .number = BPF_LINE_INFO_LINE_NUM(info.line_col),
					 });
	}
}

static int by_range(const void *left, const void *right)
{
	const struct bpf_line *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

static void add_program(struct bpf_sources *sources, const struct record *record)
{
	struct bpf_program_details details;
	struct bpf_source *source;
	struct refcount *strings;

	if (!bpf_program_decode(record->body, record->body_size, &details))
		return;
	strings = table_get(&sources->strings, details.info.btf_id);
	if (!strings)
		return;
	source = NEW(struct bpf_source);
	source->refs = (struct refcount){ .owners = 1, .release = release_source };
	source->id = details.info.id;
	memcpy(source->name, details.info.name, sizeof(details.info.name));
	source->strings = refcount_get(strings);
	for (u32 function = 0, line = 0;; function++) {
		const u8 *start = item_at(&details, BPF_ARRAY_ADDRESSES, function);
		const u8 *length = item_at(&details, BPF_ARRAY_LENGTHS, function);

		if (!start || !length)
			break;
		line = add_function(source, &details, line, load_u64(start),
				    load_u64(start) + load_u32(length));
	}
	vec_sort(&source->lines, by_range);
	refcount_put(table_put(&sources->programs, source->id, &source->refs));
}

static void load_program(struct bpf_sources *sources, u32 id)
{
	struct refcount *object = table_remove(&sources->programs, id);
	const struct bpf_source *source;
	u64 start = 0;

	if (!object)
		return;
	source = container_of(object, struct bpf_source, refs);
	vec_for_each(line, &source->lines) {
		if (line == source->lines.items || line[-1].function != line->function)
			start = line->start;
		if (line == vec_last(&source->lines) || line[1].function != line->function)
			range_map_set(&sources->loaded,
				      (struct range){ start, line->end, 0, object });
	}
	refcount_put(object);
}

/* A function's lines go with its symbol. */
static void apply_symbol(struct bpf_sources *sources, const struct ksymbol_body *symbol)
{
	const struct range *range = range_map_find(&sources->loaded, symbol->address);

	if (range && symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		range_map_erase(&sources->loaded, range->start, range->end);
}

static void apply_event(struct bpf_sources *sources, const struct bpf_event_body *event)
{
	if (event->type == PERF_BPF_EVENT_PROG_LOAD)
		load_program(sources, event->id);
	else
		refcount_put(table_remove(&sources->programs, event->id));
}

void bpf_sources_apply(struct bpf_sources *sources, const struct record *record)
{
	if (record->private_kind == PRIVATE_BPF_BTF)
		add_btf(sources, record);
	else if (record->private_kind == PRIVATE_BPF_PROGRAM)
		add_program(sources, record);
	else if (record->header->type == PERF_RECORD_KSYMBOL)
		apply_symbol(sources, record->body);
	else if (record->header->type == PERF_RECORD_BPF_EVENT)
		apply_event(sources, record->body);
}

static int by_holding(const void *key, const void *item)
{
	const struct bpf_line *line = item;
	const u64 address = *(const u64 *)key;

	return address < line->start ? -1 : address >= line->end;
}

const struct bpf_line *bpf_sources_find(const struct bpf_sources *sources, u64 address,
					struct bpf_source **source)
{
	const struct range *range = range_map_find(&sources->loaded, address);
	struct bpf_source *found;

	if (!range)
		return NULL;
	found = container_of(range->object, struct bpf_source, refs);
	if (source)
		*source = found;
	return bsearch(&address, found->lines.items, found->lines.count, sizeof(struct bpf_line),
		       by_holding);
}
