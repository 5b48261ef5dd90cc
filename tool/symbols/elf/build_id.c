#include "symbols/elf/build_id.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "symbols/elf/file.h"

#define NOTES_MAX 8192

struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = { .size = MIN(size, BUILD_ID_MAX) };

	memcpy(id.bytes, bytes, id.size);
	return id;
}

static struct build_id find_in_notes(int fd, u64 offset, u64 size, u64 alignment)
{
	const u64 step = alignment == 8 ? 8 : 4;
	u8 notes[NOTES_MAX];
	const ssize_t got = pread(fd, notes, MIN(size, sizeof(notes)), (off_t)offset);
	struct cursor cursor = cursor_over(notes, MAX(got, 0));

	while (cursor_left(&cursor)) {
		const u32 name_size = cursor_u32(&cursor);
		const u32 value_size = cursor_u32(&cursor);
		const u32 type = cursor_u32(&cursor);
		const u64 head_size = sizeof(GElf_Nhdr);
		const void *name =
			cursor_take(&cursor, ROUND_UP(head_size + name_size, step) - head_size);
		const void *value = cursor_take(&cursor, value_size);

		if (!cursor.failed && type == NT_GNU_BUILD_ID && name_size == sizeof("GNU") &&
		    !memcmp(name, "GNU", sizeof("GNU")))
			return build_id_from(value, value_size);
		cursor_take(&cursor, ROUND_UP(value_size, step) - value_size);
	}
	return (struct build_id){};
}

struct build_id build_id_of_elf(const struct elf_file *file)
{
	struct build_id id = {};
	GElf_Phdr segment;

	for (int i = 0; !id.size && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			id = find_in_notes(file->fd, segment.p_offset, segment.p_filesz,
					   segment.p_align);

	/* A separate debug file keeps the original's program headers, so try its sections. */
	for (struct elf_section section = {}; !id.size && elf_next_section(file, &section);)
		if (section.header.sh_type == SHT_NOTE)
			id = find_in_notes(file->fd, section.header.sh_offset,
					   section.header.sh_size, section.header.sh_addralign);
	return id;
}

struct build_id build_id_of_file(int fd)
{
	AUTO(elf_file_close) struct elf_file file = {};

	if (!elf_file_open(&file, fcntl(fd, F_DUPFD_CLOEXEC, 0)))
		return (struct build_id){};
	return build_id_of_elf(&file);
}

static struct build_id find_in_sysfs(const char *path)
{
	AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);

	return find_in_notes(fd, 0, NOTES_MAX, 4);
}

struct build_id build_id_of_kernel(void)
{
	return find_in_sysfs("/sys/kernel/notes");
}

struct build_id build_id_of_module(const char *name)
{
	AUTO_FREE char *path = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", name);

	return find_in_sysfs(path);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a->bytes, b->bytes, BUILD_ID_MAX);
}

char *build_id_path(const struct build_id *id)
{
	struct out path = {};

	for (u32 i = 0; i < id->size; i++) {
		if (i == 1)
			out_char(&path, '/');
		out_hex_in(&path, id->bytes[i], 2, '0');
	}
	out_text(&path);
	return path.data;
}
