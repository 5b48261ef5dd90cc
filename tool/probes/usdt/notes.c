#include "probes/usdt/notes.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"

#define NT_STAPSDT 3

/* 0 unless the address is in the file's part of a segment that has this PF_ flag. */
static u64 file_offset(const struct elf_file *file, u64 address, u32 flag)
{
	GElf_Phdr segment;

	for (int i = 0; address && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & flag &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

static u64 take_address(const struct elf_file *file, struct cursor *cursor)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? cursor_u64(cursor) :
							      cursor_u32(cursor);
}

/* Prelinking moves .stapsdt.base, and leaves the addresses in the notes as they were. */
static bool read_note(const struct elf_file *file, struct cursor body, u64 base,
		      struct usdt_note *note)
{
	const u64 address = take_address(file, &body), noted_base = take_address(file, &body);
	const u64 semaphore = take_address(file, &body);
	const u64 bias = base && noted_base ? base - noted_base : 0;

	note->provider = cursor_string(&body);
	note->name = cursor_string(&body);
	note->arguments = cursor_string(&body);
	note->address = address + bias;
	note->offset = file_offset(file, note->address, PF_X);
	note->semaphore = semaphore ? file_offset(file, semaphore + bias, PF_W) : 0;
	return !body.failed && note->offset;
}

static int by_place(const void *left, const void *right)
{
	const struct usdt_note *a = left, *b = right;

	return COMPARE(a->offset, b->offset) ?: COMPARE(a->provider, b->provider);
}

void usdt_notes_read(const struct elf_file *file, usdt_note_list *notes)
{
	struct elf_section section;
	const u64 base =
		elf_section_named(file, ".stapsdt.base", &section) ? section.header.sh_addr : 0;
	Elf_Data *data = elf_section_named(file, ".note.stapsdt", &section) ?
				 elf_section_data(&section) :
				 NULL;
	size_t next = 0, owner, body;
	GElf_Nhdr header;

	while (data && (next = gelf_getnote(data, next, &header, &owner, &body))) {
		struct usdt_note note;

		if (header.n_type == NT_STAPSDT &&
		    read_note(file, cursor_over((const char *)data->d_buf + body, header.n_descsz),
			      base, &note))
			vec_push(notes, note);
	}
	vec_sort(notes, by_place);
}

bool usdt_note_matches(const struct usdt_note *note, const char *pattern)
{
	AUTO_FREE char *both = xasprintf("%s:%s", note->provider, note->name);
	const char *name = strchr(pattern, ':') ? both : note->name;

	return !strcmp(pattern, name) || !fnmatch(pattern, name, 0);
}

bool usdt_semaphore_is_mapped_twice(const struct elf_file *file, u64 semaphore)
{
	const u64 page = getpagesize();
	GElf_Phdr segment;
	u32 mappings = 0;

	for (int i = 0; semaphore && gelf_getphdr(file->elf, i, &segment); i++)
		mappings += segment.p_type == PT_LOAD && segment.p_flags & PF_W &&
			    segment.p_offset / page <= semaphore / page &&
			    semaphore < ROUND_UP(segment.p_offset + segment.p_filesz, page);
	return mappings > 1;
}
