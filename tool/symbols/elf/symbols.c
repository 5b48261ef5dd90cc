#include "symbols/elf/symbols.h"

/* $x and $d mark code and data on Arm. */
static bool is_mapping_symbol(const struct elf_file *file, const char *name)
{
	return (file->header.e_machine == EM_AARCH64 || file->header.e_machine == EM_ARM) &&
	       name[0] == '$' && name[1] && strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
}

static bool names_memory(const struct elf_file *file, const GElf_Sym *symbol,
			 struct elf_section *section)
{
	const int visibility = GELF_ST_VISIBILITY(symbol->st_other);

	if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
		return false;
	if (elf_ndxscn(section->handle) != symbol->st_shndx &&
	    !elf_section_at(file, symbol->st_shndx, section)) {
		section->handle = NULL;
		return false;
	}
	if (!(section->header.sh_flags & SHF_ALLOC))
		return false;
	switch (GELF_ST_TYPE(symbol->st_info)) {
	case STT_FUNC:
	case STT_GNU_IFUNC:
	case STT_OBJECT:
		return true;
	case STT_NOTYPE: /* a label in assembly code */
		return visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
		       (strstr(section->name, "text") || strstr(section->name, "data"));
	default:
		return false;
	}
}

bool elf_add_symbols(struct symbol_table *table, const struct elf_file *file, u32 type, u64 bias)
{
	struct elf_section section, strings, home = {};
	Elf_Data *symbols, *names;
	u32 first_name;
	GElf_Sym symbol;

	if (!elf_section_of_type(file, type, &section) ||
	    !elf_section_at(file, section.header.sh_link, &strings))
		return false;
	symbols = elf_section_data(&section);
	names = elf_section_data(&strings);
	if (!symbols || !names)
		return false;
	first_name = symbol_table_add_names(table, names->d_buf, names->d_size);
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		u64 start = symbol.st_value + bias;

		if (symbol.st_name >= names->d_size || !names_memory(file, &symbol, &home) ||
		    is_mapping_symbol(file, table->names.data + first_name + symbol.st_name))
			continue;
		if (file->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			start &= ~1ULL; /* the mark of Thumb code */
		symbol_table_add(table, (struct symbol){
						.start = start,
						.end = start + symbol.st_size,
						.name = first_name + symbol.st_name,
						.binding = GELF_ST_BIND(symbol.st_info),
					});
	}
	symbol_table_settle(table);
	return true;
}
