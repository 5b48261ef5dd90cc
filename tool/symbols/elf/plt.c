/* PLT entries have no symbols. Each jumps through a slot of the GOT, whose relocation names it. */
#include "symbols/elf/symbols.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"
#include "symbols/demangle.h"

#define PLT_ENTRIES_MAX (1 << 18)
#define PLT_NAME_MAX 1019 /* perf's limit, less the suffix */
#define ARM64_HEADER_SIZE 32

struct slot {
	u64 address;
	const char *name; /* NULL for an IFUNC of the file's own */
	u64 resolver;
};

struct plt {
	const struct elf_file *file;
	struct symbol_table *table;
	VEC(struct slot) slots;
	VEC(struct symbol) entries; /* kept out of the table while it is searched */
};

static bool read_relocation(const struct elf_section *section, Elf_Data *data, int index,
			    GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (section->header.sh_type == SHT_RELA)
		return gelf_getrela(data, index, relocation);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

static void read_slots(struct plt *plt, const char *section_name)
{
	struct elf_section section, symbol_section, strings;
	Elf_Data *data, *symbols = NULL;
	GElf_Rela relocation;

	if (!elf_section_named(plt->file, section_name, &section))
		return;
	if (elf_section_at(plt->file, section.header.sh_link, &symbol_section) &&
	    elf_section_at(plt->file, symbol_section.header.sh_link, &strings) &&
	    !(strings.header.sh_flags & SHF_COMPRESSED) && elf_section_data(&strings))
		symbols = elf_section_data(&symbol_section);
	data = elf_section_data(&section);
	for (int i = 0; data && read_relocation(&section, data, i, &relocation); i++) {
		struct slot slot = { .address = relocation.r_offset,
				     .resolver = relocation.r_addend };
		GElf_Sym symbol;

		/* Most of .rela.dyn is about pointers in data. */
		if (GELF_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE ||
		    GELF_R_TYPE(relocation.r_info) == R_X86_64_NONE)
			continue;
		if (symbols && gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol) &&
		    symbol.st_name)
			slot.name = elf_strptr(plt->file->elf, symbol_section.header.sh_link,
					       symbol.st_name);
		vec_push(&plt->slots, slot);
	}
}

static int by_address(const void *left, const void *right)
{
	return COMPARE(((const struct slot *)left)->address, ((const struct slot *)right)->address);
}

static void add_named(struct plt *plt, u64 start, u64 size, const char *name)
{
	const struct symbol symbol = {
		.start = start,
		.end = start + size,
		.name = symbol_table_add_names(plt->table, name, strlen(name)),
		.binding = STB_GLOBAL,
		.is_plain = true,
	};

	vec_push(&plt->entries, symbol);
}

static void add_entry(struct plt *plt, const struct elf_section *section, u64 offset, u64 size,
		      const struct slot *slot)
{
	struct symbol *resolver = slot->name ? NULL : symbol_table_find(plt->table, slot->resolver);
	AUTO_FREE char *demangled = slot->name ? demangle(slot->name) : NULL;
	const char *target = demangled ? demangled : slot->name;
	AUTO_FREE char *name = NULL;

	if (resolver && resolver->start == slot->resolver)
		target = symbol_name(plt->table, resolver);
	if (target)
		name = xasprintf("%.*s@plt", PLT_NAME_MAX, target);
	else
		name = xasprintf("offset_%#llx@plt", section->header.sh_offset + offset);
	if (plt->entries.count < PLT_ENTRIES_MAX)
		add_named(plt, section->header.sh_addr + offset, size, name);
}

/* The slot of [endbr64] [bnd] jmp *slot(%rip), or NULL if the entry is something else. */
static const struct slot *x86_64_slot(const struct plt *plt, const u8 *code, u64 size, u64 address)
{
	u32 at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4;
	struct slot key;

	at += code[at] == 0xf2;
	if (at + 6 > size || code[at] != 0xff || code[at + 1] != 0x25 || !plt->slots.count)
		return NULL;
	key.address = address + at + 6 + (s32)load_u32(code + at + 2);
	return bsearch(&key, plt->slots.items, plt->slots.count, sizeof(key), by_address);
}

static void add_x86_64_section(struct plt *plt, const char *name)
{
	struct elf_section section;
	const Elf_Data *code;
	u64 size;

	if (!elf_section_named(plt->file, name, &section))
		return;
	code = elf_section_data(&section);
	size = section.header.sh_entsize;
	if (size != 8 && size != 16)
		size = section.header.sh_addralign == 8 ? 8 : 16;
	for (u64 at = 0; code && at + size <= code->d_size; at += size) {
		const struct slot *slot = x86_64_slot(plt, (const u8 *)code->d_buf + at, size,
						      section.header.sh_addr + at);

		if (slot)
			add_entry(plt, &section, at, size, slot);
		else if (!at && !strcmp(name, ".plt")) /* the code for lazy binding */
			add_named(plt, section.header.sh_addr, code->d_size, name);
	}
}

static void add_x86_64(struct plt *plt)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	read_slots(plt, ".rela.plt");
	read_slots(plt, ".rela.dyn");
	vec_sort(&plt->slots, by_address);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		add_x86_64_section(plt, sections[i]);
}

/* Elsewhere the entries follow a header, in the order of their slots. */
static void add_in_order(struct plt *plt, u64 header_size)
{
	struct elf_section section;
	u64 size = 16;

	read_slots(plt, ".rela.plt");
	read_slots(plt, ".rel.plt");
	vec_sort(&plt->slots, by_address);
	if (elf_section_named(plt->file, ".plt.sec", &section))
		header_size = 0;
	else if (!elf_section_named(plt->file, ".plt", &section))
		return;
	if (section.header.sh_size == plt->slots.count * size)
		header_size = 0;
	else if (section.header.sh_size == header_size + plt->slots.count * 24)
		size = 24; /* with branch protection */
	if (header_size)
		add_named(plt, section.header.sh_addr, header_size, ".plt");
	for (u64 i = 0, at = header_size;
	     i < plt->slots.count && at + size <= section.header.sh_size; i++, at += size)
		add_entry(plt, &section, at, size, &plt->slots.items[i]);
}

void elf_add_plt(struct symbol_table *table, const struct elf_file *file)
{
	struct plt plt = { .file = file, .table = table };
	struct elf_section section;

	/* _init has no size, and so would name all that lies between it and the next symbol. */
	if (elf_section_named(file, ".plt", &section)) {
		struct symbol *before = symbol_table_find(table, section.header.sh_addr);

		if (before && before->start < section.header.sh_addr)
			before->end = section.header.sh_addr;
	}
	if (file->header.e_machine == EM_X86_64)
		add_x86_64(&plt);
	else if (file->header.e_machine == EM_AARCH64)
		add_in_order(&plt, ARM64_HEADER_SIZE);
	else if (file->header.e_machine == EM_386)
		add_in_order(&plt, 16);
	vec_for_each(entry, &plt.entries)
		symbol_table_add(table, *entry);
	symbol_table_settle(table);
	vec_free(&plt.slots);
	vec_free(&plt.entries);
}
