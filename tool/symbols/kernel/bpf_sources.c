#include "symbols/kernel/bpf_sources.h"

#include <linux/btf.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/containers/table.h"
#include "records/stream/bpf_program.h"
#include "records/stream/build.h"
#include "symbols/range_map.h"

/* No record tells when a BTF object is freed. After this many bytes, unused ones are dropped. */
#define BTF_BYTES_MAX (64 << 20)

/* So few unused ones are not worth losing the source of a program that is still to come. */
#define IDLE_BTFS_KEPT 16

struct kept_btf {
	struct refcount refs;
	bool was_idle; /* at the last bpf_sources_forget_idle() */
	u32 id, size;
	u32 strings_at, strings_size;
	char body[]; /* of its PRIVATE_BPF_BTF record, and a NUL */
};

struct bpf_sources {
	struct table btfs;		/* by id */
	size_t btf_bytes;		/* added since the last were dropped */
	struct table described, loaded; /* programs by id, before and after their load event */
	struct range_map functions;	/* of the loaded programs */
};

static void release_btf(struct refcount *object)
{
	free(container_of(object, struct kept_btf, refs));
}

static void release_source(struct refcount *object)
{
	struct bpf_source *source = container_of(object, struct bpf_source, refs);

	if (source->btf)
		refcount_put(&source->btf->refs);
	vec_free(&source->lines);
	out_free(&source->description);
	free(source);
}

/* Both kinds of object start with their reference count. */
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
	range_map_free(&sources->functions);
	table_free(&sources->loaded, put_object);
	table_free(&sources->described, put_object);
	table_free(&sources->btfs, put_object);
	free(sources);
}

static void drop_unused_btfs(struct bpf_sources *sources)
{
	struct table used = {};

	table_for_each(slot, &sources->btfs)
		if (((struct refcount *)slot->value)->owners > 1)
			table_put(&used, slot->key, refcount_get(slot->value));
	table_free(&sources->btfs, put_object);
	sources->btfs = used;
	sources->btf_bytes = 0;
}

void bpf_sources_forget_idle(struct bpf_sources *sources)
{
	u32_list idle = {};

	table_for_each(slot, &sources->btfs) {
		struct kept_btf *btf = slot->value;

		if (btf->was_idle && btf->refs.owners == 1)
			vec_push(&idle, btf->id);
		btf->was_idle = btf->refs.owners == 1;
	}
	/* The kernel numbers them in order of loading. */
	sort_unique(&idle);
	for (size_t i = 0; i + IDLE_BTFS_KEPT < idle.count; i++)
		refcount_put(table_remove(&sources->btfs, idle.items[i]));
	vec_free(&idle);
}

/* Only the strings are read, so that types which our libbpf does not know are no obstacle. */
static void add_btf(struct bpf_sources *sources, const struct record *record)
{
	struct cursor body = cursor_over(record->body, record->body_size), btf;
	struct kept_btf *kept;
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
	if (sources->btf_bytes > BTF_BYTES_MAX)
		drop_unused_btfs(sources);
	kept = xcalloc(1, sizeof(*kept) + record->body_size + 1);
	*kept = (struct kept_btf){
		.refs = { .owners = 1, .release = release_btf },
		.id = head.id,
		.size = record->body_size,
		.strings_at = text - (const char *)record->body,
		.strings_size = header.str_len,
	};
	memcpy(kept->body, record->body, kept->size);
	sources->btf_bytes += sizeof(*kept) + kept->size;
	refcount_put(table_put(&sources->btfs, head.id, kept));
}

static const char *string_at(const struct bpf_source *source, u32 offset)
{
	const struct kept_btf *btf = source->btf;

	return offset < btf->strings_size ? btf->body + btf->strings_at + offset : "";
}

/* Adds the lines from `next` on that lie in one function. Returns the first that does not. */
static u32 add_function(struct bpf_source *source, const struct bpf_program_details *details,
			u32 next, u64 start, u64 end)
{
	for (const u32 first = next;; next++) {
		const u8 *item = bpf_program_item(details, BPF_ARRAY_LINE_INFO, next);
		const u8 *place = bpf_program_item(details, BPF_ARRAY_LINE_ADDRESSES, next);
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

	if (!bpf_program_decode(record->body, record->body_size, &details))
		return;
	source = NEW(struct bpf_source);
	source->refs = (struct refcount){ .owners = 1, .release = release_source };
	source->id = details.info.id;
	memcpy(source->name, details.info.name, sizeof(details.info.name));
	memcpy(source->tag, details.info.tag, sizeof(source->tag));
	out_bytes(&source->description, record->body, record->body_size);
	source->btf = table_get(&sources->btfs, details.info.btf_id);
	if (source->btf)
		refcount_get(&source->btf->refs);
	for (u32 function = 0, line = 0; source->btf; function++) {
		const u8 *start = bpf_program_item(&details, BPF_ARRAY_ADDRESSES, function);
		const u8 *length = bpf_program_item(&details, BPF_ARRAY_LENGTHS, function);

		if (!start || !length)
			break;
		line = add_function(source, &details, line, load_u64(start),
				    load_u64(start) + load_u32(length));
	}
	vec_sort(&source->lines, by_range);
	refcount_put(table_put(&sources->described, source->id, source));
}

static void unload_program(struct bpf_sources *sources, u32 id)
{
	struct bpf_source *source = table_remove(&sources->loaded, id);

	if (!source)
		return;
	vec_for_each(line, &source->lines)
		if (line == source->lines.items || line[-1].function != line->function) {
			const struct range *range =
				range_map_find(&sources->functions, line->start);

			if (range)
				range_map_erase(&sources->functions, range->start, range->end);
		}
	refcount_put(&source->refs);
}

/* A program is loaded whole or not at all: when one function goes, the others go with it. */
static void unload_programs_at(struct bpf_sources *sources, u64 start, u64 end)
{
	for (const struct range *range;
	     (range = range_map_from(&sources->functions, start)) && range->start < end;) {
		start = range->end;
		unload_program(sources, container_of(range->object, struct bpf_source, refs)->id);
	}
}

static void load_program(struct bpf_sources *sources, u32 id)
{
	struct bpf_source *source = table_remove(&sources->described, id);
	u64 start = 0;

	if (!source)
		return;
	unload_program(sources, id);
	vec_for_each(line, &source->lines) {
		if (line == source->lines.items || line[-1].function != line->function)
			start = line->start;
		if (line != vec_last(&source->lines) && line[1].function == line->function)
			continue;
		/* Another program is still here only if the records of its unloading were lost. */
		unload_programs_at(sources, start, line->end);
		range_map_set(&sources->functions,
			      (struct range){ start, line->end, 0, &source->refs, 0 });
	}
	table_put(&sources->loaded, id, source);
}

static void apply_symbol(struct bpf_sources *sources, const struct ksymbol_body *symbol)
{
	if (symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		unload_programs_at(sources, symbol->address, symbol->address + 1);
}

static void apply_event(struct bpf_sources *sources, const struct bpf_event_body *event)
{
	if (event->type == PERF_BPF_EVENT_PROG_LOAD) {
		load_program(sources, event->id);
	} else {
		unload_program(sources, event->id);
		refcount_put(table_remove(&sources->described, event->id));
	}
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

/* `written` has the last BTF that was written under each id. */
static void write_btf(struct kept_btf *btf, struct table *written, struct out *records)
{
	if (btf && table_put(written, btf->id, btf) != btf)
		build_private(records, PRIVATE_BPF_BTF, origin_at(0), btf->body, btf->size);
}

static void write_program(const struct bpf_source *source, struct table *written,
			  struct out *records)
{
	write_btf(source->btf, written, records);
	build_private(records, PRIVATE_BPF_PROGRAM, origin_at(0), source->description.data,
		      source->description.size);
}

void bpf_sources_synthesize(const struct bpf_sources *sources, const struct event *event,
			    struct out *records)
{
	struct table written = {};

	table_for_each(slot, &sources->loaded) {
		const struct bpf_source *source = slot->value;
		struct bpf_event_body load = { .type = PERF_BPF_EVENT_PROG_LOAD, .id = source->id };

		memcpy(load.tag, source->tag, sizeof(load.tag));
		write_program(source, &written, records);
		build_sideband(records, event,
			       (struct perf_event_header){ .type = PERF_RECORD_BPF_EVENT },
			       (struct record_origin){}, &load, sizeof(load), NULL);
	}
	table_for_each(slot, &sources->described)
		write_program(slot->value, &written, records);
	/* A BTF object is sent once, and programs that are still to come may use it. */
	table_for_each(slot, &sources->btfs)
		write_btf(slot->value, &written, records);
	table_free(&written, NULL);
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
	const struct range *range = range_map_find(&sources->functions, address);
	struct bpf_source *found;

	if (!range)
		return NULL;
	found = container_of(range->object, struct bpf_source, refs);
	if (source)
		*source = found;
	return bsearch(&address, found->lines.items, found->lines.count, sizeof(struct bpf_line),
		       by_holding);
}
