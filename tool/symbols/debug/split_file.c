#include "symbols/debug/split_file.h"

#include "base/containers/out.h"
#include "base/guard.h"
#include "symbols/dwarf/image.h"

#define UNIT_STRINGS_MAX (256U << 20)
#define OFFSETS_HEADER_SIZE 8 /* in DWARF 5 */

enum part {
	INFO,
	ABBREV,
	LINE,
	LOC,
	LOCLISTS,
	STR_OFFSETS,
	RNGLISTS,
	STR,
	PARTS
};

/* The numbers by which a package's index knows each part: in GNU's version 2, and in DWARF 5. */
static const struct {
	const char *name;
	u32 gnu_column, column;
} kinds[PARTS] = {
	[INFO] = { ".debug_info.dwo", 1, 1 },
	[ABBREV] = { ".debug_abbrev.dwo", 3, 3 },
	[LINE] = { ".debug_line.dwo", 4, 4 },
	[LOC] = { ".debug_loc.dwo", 5, 0 },
	[LOCLISTS] = { ".debug_loclists.dwo", 0, 5 },
	[STR_OFFSETS] = { ".debug_str_offsets.dwo", 6, 6 },
	[RNGLISTS] = { ".debug_rnglists.dwo", 0, 8 },
	[STR] = { ".debug_str.dwo", 0, 0 },
};

/* One unit's row of the index. Each array has a u32 for each column. */
struct row {
	u32 version, columns;
	const u8 *kinds, *offsets, *sizes;
};

static struct cursor whole_part(const struct split_file *split, enum part part)
{
	return debug_section_bytes(&split->file, kinds[part].name + strlen(".debug_"));
}

bool split_file_open(struct split_file *split, struct elf_file *file)
{
	*split = (struct split_file){ .file = *file };
	file->elf = NULL;
	if (debug_sections_unpack(&split->file, &split->buffers)) {
		split_file_close(split);
		return false;
	}
	debug_sections_end_strings(&split->file);
	for (enum part part = 0; part < PARTS; part++)
		whole_part(split, part);
	debug_section_bytes(&split->file, "cu_index");
	elf_file_detach(&split->file);
	return true;
}

void split_file_close(struct split_file *split)
{
	elf_file_close(&split->file);
	section_buffers_free(&split->buffers);
}

static bool find_row(const struct split_file *split, u64 id, struct row *row)
{
	struct cursor index = debug_section_bytes(&split->file, "cu_index");
	const u32 version = cursor_u32(&index), columns = cursor_u32(&index);
	const u32 units = cursor_u32(&index), slots = cursor_u32(&index);
	const u64 row_size = (u64)columns * sizeof(u32);
	const u8 *ids = cursor_take_array(&index, slots, sizeof(u64));
	const u8 *rows = cursor_take_array(&index, slots, sizeof(u32));
	const u8 *titles = cursor_take(&index, row_size);
	const u8 *offsets = cursor_take_array(&index, units, row_size);
	const u8 *sizes = cursor_take_array(&index, units, row_size);

	if (index.failed || (version != 2 && version != 5))
		return false;
	for (u64 i = 0; i < slots; i++) {
		const u64 slot = (id + i * (id >> 32 | 1)) & (slots - 1);
		const u32 number = load_u32(rows + slot * sizeof(u32));

		if (!number || number > units)
			return false;
		if (load_u64(ids + slot * sizeof(u64)) != id)
			continue;
		*row = (struct row){ version, columns, titles, offsets + (number - 1) * row_size,
				     sizes + (number - 1) * row_size };
		return true;
	}
	return false;
}

bool split_file_packages(const struct split_file *split, u64 id)
{
	struct row row;

	return find_row(split, id, &row);
}

static struct cursor unit_part(const struct row *row, enum part part, struct cursor whole)
{
	const u32 wanted = row->version == 2 ? kinds[part].gnu_column : kinds[part].column;

	for (size_t at = 0; wanted && at < row->columns * sizeof(u32); at += sizeof(u32)) {
		const u32 size = load_u32(row->sizes + at);

		if (load_u32(row->kinds + at) != wanted)
			continue;
		cursor_take(&whole, load_u32(row->offsets + at));
		return cursor_over(whole.at, MIN(size, cursor_left(&whole)));
	}
	return cursor_over(NULL, 0);
}

/* A package has one string table for all units, which is too large to copy for each. */
static void pick_strings(const struct row *row, struct cursor parts[PARTS], struct out *offsets,
			 struct out *strings)
{
	struct cursor *old = &parts[STR_OFFSETS];

	if (row->version == 5 && cursor_left(old) >= OFFSETS_HEADER_SIZE)
		out_bytes(offsets, cursor_take(old, OFFSETS_HEADER_SIZE), OFFSETS_HEADER_SIZE);
	while (cursor_left(old) && strings->size < UNIT_STRINGS_MAX) {
		struct cursor all = parts[STR];
		const u32 offset = strings->size;

		cursor_take(&all, cursor_u32(old));
		out_string(strings, cursor_string(&all));
		out_char(strings, '\0');
		out_object(offsets, offset);
	}
	parts[STR_OFFSETS] = cursor_over(offsets->data, offsets->size);
	parts[STR] = cursor_over(strings->data, strings->size);
}

int split_file_unit(const struct split_file *split, u64 id)
{
	AUTO(out_free) struct out offsets = {};
	AUTO(out_free) struct out strings = {};
	struct image_section sections[PARTS];
	struct cursor parts[PARTS];
	struct row row;

	for (enum part part = 0; part < PARTS; part++)
		parts[part] = whole_part(split, part);
	if (find_row(split, id, &row)) {
		for (enum part part = 0; part < STR; part++)
			parts[part] = unit_part(&row, part, parts[part]);
		pick_strings(&row, parts, &offsets, &strings);
	}
	for (enum part part = 0; part < PARTS; part++)
		sections[part] = (struct image_section){ kinds[part].name, parts[part].at,
							 cursor_left(&parts[part]), 0 };
	return elf_image_of_sections(split->file.header.e_machine, sections, PARTS);
}
