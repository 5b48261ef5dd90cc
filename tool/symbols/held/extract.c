#include "symbols/held/extract.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/containers/vec.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "symbols/elf/file.h"
#include "symbols/go/pclntab.h"

struct part {
	u64 offset, size;
};

struct plan {
	struct elf_file file;
	u64 file_size;
	bool with_dwarf;
	bool needs_pclntab; /* a Go program: for its frames, and its names if stripped */

	VEC(struct part) parts;
	u32_list left_out; /* the indexes of sections */
	u64 size;	   /* of the extract */
};

static void plan_free(struct plan *plan)
{
	elf_file_close(&plan->file);
	vec_free(&plan->parts);
	vec_free(&plan->left_out);
}

static void add_part(struct plan *plan, u64 offset, u64 size)
{
	if (offset >= plan->file_size)
		return;
	size = MIN(size, plan->file_size - offset);
	vec_push(&plan->parts, (struct part){ offset, size });
	/* No extract may be that large, and a forged file must not overflow the sum. */
	plan->size += sizeof(struct part) + MIN(size, ELF_SECTION_MAX);
}

static bool is_needed(const struct plan *plan, const struct elf_section *section)
{
	static const char *const prefixes[] = {
		".eh_frame", ".debug_frame", ".zdebug_frame", ".gnu_debug", ".plt",
		".iplt",     ".rela.plt",    ".rel.plt",      ".rela.dyn",
	};
	const u32 type = section->header.sh_type;
	const char *name = section->name;

	if (type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || type == SHT_NOTE)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	if (starts_with(name, ".debug_") || starts_with(name, ".zdebug_"))
		return plan->with_dwarf && !strstr(name, "debug_loc") && !strstr(name, "debug_mac");
	/* Go's table is located through runtime.moduledata, which is in the data or relocated. */
	return plan->needs_pclntab && (strstr(name, ".gopclntab") || type == SHT_RELA ||
				       section->header.sh_flags & SHF_WRITE);
}

/* The relative relocations come first in .rela.dyn. They are most of it, and name nothing. */
static u64 relative_relocations_size(const struct elf_file *file)
{
	struct elf_section section;
	Elf_Data *data = elf_section_of_type(file, SHT_DYNAMIC, &section) ?
				 elf_section_data(&section) :
				 NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_RELACOUNT)
			return entry.d_un.d_val * gelf_fsize(file->elf, ELF_T_RELA, 1, EV_CURRENT);
	return 0;
}

static void add_sections(struct plan *plan)
{
	for (struct elf_section section = {}; elf_next_section(&plan->file, &section);) {
		const GElf_Shdr *header = &section.header;
		u64 skipped = 0;

		if (header->sh_type == SHT_NOBITS)
			continue;
		if (!is_needed(plan, &section)) {
			vec_push(&plan->left_out, elf_ndxscn(section.handle));
			continue;
		}
		if (!plan->needs_pclntab && !strcmp(section.name, ".rela.dyn"))
			skipped = relative_relocations_size(&plan->file);
		if (skipped < header->sh_size)
			add_part(plan, header->sh_offset + skipped, header->sh_size - skipped);
	}
}

/* Without section headers, .eh_frame is somewhere in the segment that has its index. */
static void add_segment_around(struct plan *plan, u64 offset)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(plan->file.elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
			return add_part(plan, segment.p_offset, segment.p_filesz);
}

static void add_segments(struct plan *plan)
{
	bool lacks_unwind_rules = !plan->file.header.e_shnum;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(plan->file.elf, i, &segment); i++) {
		if (segment.p_type == PT_NOTE) {
			add_part(plan, segment.p_offset, segment.p_filesz);
		} else if (segment.p_type == PT_GNU_EH_FRAME && lacks_unwind_rules) {
			add_segment_around(plan, segment.p_offset);
			lacks_unwind_rules = false;
		}
	}
}

static u64 section_header_size(const struct plan *plan)
{
	return gelf_fsize(plan->file.elf, ELF_T_SHDR, 1, EV_CURRENT);
}

/* The section headers are the last part. */
static void make_plan(struct plan *plan)
{
	const struct elf_file *file = &plan->file;
	plan->size = sizeof(plan->file_size);
	plan->needs_pclntab = elf_is_go(file);
	add_part(plan, 0, sizeof(Elf64_Ehdr));
	add_part(plan, file->header.e_phoff,
		 gelf_fsize(file->elf, ELF_T_PHDR, file->header.e_phnum, EV_CURRENT));
	add_segments(plan);
	add_sections(plan);
	add_part(plan, file->header.e_shoff, file->header.e_shnum * section_header_size(plan));
}

/* Otherwise a reader would take their holes for sections full of zeroes. */
static void mark_left_out(const struct plan *plan, struct out *extract)
{
	const u64 size = vec_last(&plan->parts)->size;
	char *headers = extract->data + extract->size - size;
	const u32 type = SHT_NOBITS;

	vec_for_each(index, &plan->left_out) {
		/* sh_type is at the same place in both classes. */
		const u64 at = *index * section_header_size(plan) + offsetof(Elf64_Shdr, sh_type);

		if (at + sizeof(type) <= size)
			memcpy(headers + at, &type, sizeof(type));
	}
}

static bool read_parts(const struct plan *plan, struct out *extract)
{
	/* One exact allocation: a doubling buffer would waste up to half. */
	*extract = (struct out){ .data = xmalloc(plan->size + 1), .capacity = plan->size + 1 };
	out_object(extract, plan->file_size);
	vec_for_each(part, &plan->parts) {
		out_object(extract, *part);
		if (pread(plan->file.fd, out_reserve(extract, part->size), part->size,
			  (off_t)part->offset) != (ssize_t)part->size)
			return false;
		extract->size += part->size;
	}
	return plan->parts.count;
}

enum extract_result extract_make(int fd, bool with_dwarf, size_t limit, struct out *extract)
{
	AUTO(plan_free) struct plan plan = { .with_dwarf = with_dwarf };
	struct stat status;

	if (fstat(fd, &status) || !elf_file_open(&plan.file, fcntl(fd, F_DUPFD_CLOEXEC, 0)))
		return EXTRACT_UNREADABLE;
	plan.file_size = status.st_size;
	make_plan(&plan);
	if (plan.size > MIN(limit, ELF_SECTION_MAX))
		return EXTRACT_TOO_LARGE;
	if (!read_parts(&plan, extract))
		return EXTRACT_UNREADABLE;
	mark_left_out(&plan, extract);
	return EXTRACT_MADE;
}

int extract_open(struct cursor extract)
{
	AUTO_CLOSE int fd = memfd_create("extract", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, (off_t)cursor_u64(&extract)))
		return -1;
	while (cursor_left(&extract)) {
		const u64 offset = cursor_u64(&extract);
		const u64 size = cursor_u64(&extract);
		const void *bytes = cursor_take(&extract, size);

		if (extract.failed || pwrite(fd, bytes, size, (off_t)offset) != (ssize_t)size)
			return -1;
	}
	return take_fd(&fd);
}
