#include "symbols/cfi/index.h"

#include <dwarf.h>

#define HEADER_VERSION 1

/* The one form of table that linkers write: pairs of offsets from the start of the header. */
#define TABLE_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)

struct table_row {
	s32 code, entry;
};

struct header {
	u64 target;
	u64 count;
	const u8 *rows; /* NULL if there is no table */
};

static struct header read_header(const struct cfi_section *section)
{
	struct cursor bytes = cursor_over(section->data, section->size);
	struct header header = {};
	struct {
		u8 version, target, count, table;
	} encodings;

	cursor_copy(&bytes, &encodings, sizeof(encodings));
	if (encodings.version != HEADER_VERSION)
		return header;
	header.target = cfi_read_address(section, &bytes, encodings.target);
	if (bytes.failed)
		return (struct header){};
	header.count = cfi_read_address(section, &bytes, encodings.count);
	if (!bytes.failed && encodings.table == TABLE_ENCODING)
		header.rows = cursor_take_array(&bytes, header.count, sizeof(struct table_row));
	return header;
}

u64 cfi_header_target(const struct cfi_section *header)
{
	return read_header(header).target;
}

/* The rows are not checked: an entry says itself what it covers. */
static void copy_table(cfi_index *index, const struct cfi_section *section,
		       const struct cfi_section *header_section)
{
	const struct header header = read_header(header_section);
	const u64 base = header_section->address;
	struct table_row row;

	if (!header.rows || header.target != section->address ||
	    header.count > section->size / sizeof(struct cfi_place))
		return;
	vec_reserve(index, header.count);
	for (u64 i = 0; i < header.count; i++) {
		memcpy(&row, header.rows + i * sizeof(row), sizeof(row));
		vec_push(index, (struct cfi_place){ base + row.code,
						    base + row.entry - section->address });
	}
}

static int by_start(const void *left, const void *right)
{
	const struct cfi_place *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(b->offset, a->offset);
}

void cfi_index_make(cfi_index *index, const struct cfi_section *section,
		    const struct cfi_section *header)
{
	struct cfi_entry entry;

	copy_table(index, section, header);
	if (index->count)
		return;
	for (u64 offset = 0; cfi_next_entry(section, &offset, &entry);)
		vec_push(index, (struct cfi_place){ entry.start, entry.offset });
	vec_sort(index, by_start);
}

bool cfi_index_find(const cfi_index *index, const struct cfi_section *section, u64 address,
		    struct cfi_entry *entry)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (index->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && cfi_entry_at(section, index->items[low - 1].offset, entry) &&
	       cfi_entry_covers(entry, address);
}
