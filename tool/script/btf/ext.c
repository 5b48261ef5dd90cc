#include "script/btf/ext.h"

#include <bpf/btf.h>

static const Elf_Data *data_named(const struct elf_file *file, const char *name)
{
	struct elf_section section;

	return elf_section_named(file, name, &section) ? elf_section_data(&section) : NULL;
}

struct btf *object_btf_read(const struct elf_file *file)
{
	const Elf_Data *data = data_named(file, ".BTF");

	return data && data->d_buf ? btf__new(data->d_buf, data->d_size) : NULL;
}

static bool find_part(const Elf_Data *data, enum ext_part part, struct cursor *found)
{
	struct cursor whole = cursor_over(data->d_buf, data->d_size), header = whole;
	u32 offset, size;

	cursor_u32(&header); /* the magic number, version and flags */
	if (!cursor_take(&whole, cursor_u32(&header)) || whole.at < header.at)
		return false;
	header.end = whole.at;
	cursor_take(&header, 2 * sizeof(u32) * part);
	offset = cursor_u32(&header);
	size = cursor_u32(&header);
	if ((u64)offset + size > cursor_left(&whole))
		return false;
	*found = cursor_over(whole.at + offset, size);
	return true;
}

bool ext_each_record(const struct elf_file *file, enum ext_part part,
		     bool (*visit)(struct ext_record record, void *context), void *context)
{
	const Elf_Data *data = data_named(file, ".BTF.ext");
	struct cursor cursor;
	u32 size;

	if (!data || !find_part(data, part, &cursor))
		return !data;
	size = cursor_u32(&cursor);
	while (cursor_left(&cursor)) {
		struct ext_record record = { part, .section_name = cursor_u32(&cursor) };
		u32 count = cursor_u32(&cursor);

		if (!size || !count)
			return false;
		for (; count; count--) {
			const void *bytes = cursor_take(&cursor, size);

			record.bytes = cursor_over(bytes, bytes ? size : 0);
			if (!bytes || !visit(record, context))
				return false;
		}
	}
	return true;
}
