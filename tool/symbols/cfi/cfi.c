#include "symbols/cfi/cfi.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "symbols/debug/sections.h"

/* Real rules shrink to about a fifth. */
#define COMPRESSION_RATIO_MAX 100

static struct cfi_rule no_rule;

static void section_free(struct cfi_section *section)
{
	free((void *)section->data);
	*section = (struct cfi_section){};
}

/* Empty unless the file has all of it. */
static struct cfi_section read_part(const struct elf_file *file, u64 offset, u64 size, u64 address)
{
	struct cfi_section part = { .address = address,
				    .is_32_bit = file->header.e_ident[EI_CLASS] == ELFCLASS32 };
	AUTO_FREE u8 *data = NULL;
	struct stat status;

	if (!size || fstat(file->fd, &status) || size > MIN((u64)status.st_size, ELF_SECTION_MAX))
		return part;
	data = xmalloc(size);
	if (pread(file->fd, data, size, (off_t)offset) == (ssize_t)size) {
		part.data = TAKE(data);
		part.size = size;
	}
	return part;
}

static struct cfi_section read_header(const struct elf_file *file)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME)
			return read_part(file, segment.p_offset, segment.p_filesz, segment.p_vaddr);
	return (struct cfi_section){};
}

static struct cfi_section read_rest_of_segment(const struct elf_file *file, u64 address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		const u64 skipped = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && skipped < segment.p_filesz)
			return read_part(file, segment.p_offset + skipped,
					 segment.p_filesz - skipped, address);
	}
	return (struct cfi_section){};
}

void cfi_read_eh_frame(struct cfi *cfi, const struct elf_file *file)
{
	AUTO(section_free) struct cfi_section header = read_header(file);
	const u64 target = cfi_header_target(&header);
	struct elf_section found;

	if (elf_section_named(file, ".eh_frame", &found) && found.header.sh_type != SHT_NOBITS)
		cfi->section = read_part(file, found.header.sh_offset, found.header.sh_size,
					 found.header.sh_addr);
	else if (!file->header.e_shnum && target)
		cfi->section = read_rest_of_segment(file, target);
	cfi_index_make(&cfi->index, &cfi->section, &header);
}

void cfi_read_debug_frame(struct cfi *cfi, const struct elf_file *file)
{
	struct elf_section found;
	struct out bytes = {};

	if (!debug_section_named(file, "frame", &found) ||
	    elf_unpacked_size(&found) / COMPRESSION_RATIO_MAX > found.header.sh_size ||
	    debug_section_copy(file, &found, &bytes))
		return;
	cfi->section = (struct cfi_section){
		.data = (u8 *)bytes.data,
		.size = bytes.size,
		.is_32_bit = file->header.e_ident[EI_CLASS] == ELFCLASS32,
		.is_debug_frame = true,
	};
	cfi_index_make(&cfi->index, &cfi->section, &(struct cfi_section){});
}

static void free_rule(void *rule)
{
	if (rule != &no_rule)
		free(rule);
}

static void forget_rules(struct cfi *cfi)
{
	table_free(&cfi->rules, free_rule);
	cfi->rules_size = 0;
}

void cfi_free(struct cfi *cfi)
{
	forget_rules(cfi);
	vec_free(&cfi->index);
	section_free(&cfi->section);
}

/* Finding a rule runs its function's program from the start, so the answers are kept. */
const struct cfi_rule *cfi_rule_at(struct cfi *cfi, u64 address)
{
	struct cfi_rule *rule = table_get(&cfi->rules, address);
	struct cfi_entry entry;

	if (unlikely(!rule) && cfi_index_find(&cfi->index, &cfi->section, address, &entry)) {
		rule = cfi_rule_make(&entry, address) ?: &no_rule;
		if (cfi->rules_size + cfi_rule_size(rule->count) > CFI_CACHE_MAX)
			forget_rules(cfi);
		cfi->rules_size += cfi_rule_size(rule->count);
		table_put(&cfi->rules, address, rule);
	}
	return rule == &no_rule ? NULL : rule;
}
