#include "probes/usdt/variables.h"

#include "symbols/elf/locate.h"

#define ARM64_THREAD_HEADER_SIZE 16

/* In a symbol table, each source file's local symbols follow an STT_FILE entry. */
struct search {
	const char *name;
	u64 site;
	u32 site_file; /* counting from 1; 0 if no local function holds the site */
	VEC(struct candidate {
		u64 value;
		u32 file;
	})
	found; /* file is 0 for a global */
};

static bool has_name(const char *symbol, const char *name)
{
	const size_t length = strlen(name);

	return symbol && !strncmp(symbol, name, length) &&
	       (!symbol[length] || symbol[length] == '@');
}

static void search_table(const struct elf_file *file, u32 table, u64 bias, struct search *search)
{
	struct elf_section section;
	Elf_Data *data = file->elf && elf_section_of_type(file, table, &section) ?
				 elf_section_data(&section) :
				 NULL;
	u32 source = 0;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const int type = GELF_ST_TYPE(symbol.st_info);
		const u32 owner = GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? source : 0;
		const u64 value = symbol.st_value + (type == STT_TLS ? 0 : bias);

		source += type == STT_FILE;
		if (type == STT_FILE || symbol.st_shndx == SHN_UNDEF)
			continue;
		if (type == STT_FUNC && owner && search->site - value < symbol.st_size)
			search->site_file = owner;
		if (has_name(elf_strptr(file->elf, section.header.sh_link, symbol.st_name),
			     search->name))
			vec_push(&search->found, (struct candidate){ value, owner });
	}
}

/* False if there is none in this source file, or they differ. -1 stands for any file. */
static bool one_value(const struct search *search, s64 file, u64 *value)
{
	bool any = false;

	vec_for_each(candidate, &search->found) {
		if (file >= 0 && candidate->file != file)
			continue;
		if (any && candidate->value != *value)
			return false;
		*value = candidate->value;
		any = true;
	}
	return any;
}

static bool find_symbol(const struct user_functions *functions, const char *name, u64 site,
			u64 *value)
{
	const struct elf_file *debug = &functions->symbols_file;
	struct search search = { .name = name, .site = site };
	bool found;

	search_table(&functions->file, SHT_DYNSYM, 0, &search);
	if (debug->elf)
		search_table(debug, SHT_SYMTAB, debug_file_bias(&functions->file, debug), &search);
	else
		search_table(&functions->file, SHT_SYMTAB, 0, &search);
	found = one_value(&search, -1, value) ||
		(search.site_file &&
		 (one_value(&search, search.site_file, value) || one_value(&search, 0, value)));
	vec_free(&search.found);
	return found;
}

static bool find_got_slot(const struct elf_file *file, const char *name, u64 *address)
{
	const u32 wanted =
		file->header.e_machine == EM_AARCH64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
	struct elf_section section, table;
	Elf_Data *relocations, *symbols;
	GElf_Rela entry;
	GElf_Sym symbol;

	if (!elf_section_named(file, ".rela.dyn", &section) ||
	    !elf_section_at(file, section.header.sh_link, &table))
		return false;
	relocations = elf_section_data(&section);
	symbols = elf_section_data(&table);
	for (int i = 0; relocations && symbols && gelf_getrela(relocations, i, &entry); i++) {
		*address = entry.r_offset;
		if (GELF_R_TYPE(entry.r_info) == wanted &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol) &&
		    has_name(elf_strptr(file->elf, table.header.sh_link, symbol.st_name), name))
			return true;
	}
	return false;
}

static bool find_segment(const struct elf_file *file, u32 type, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(file->elf, i, segment); i++)
		if (segment->p_type == type)
			return true;
	return false;
}

static bool is_executable(const struct elf_file *file)
{
	struct elf_section section;
	Elf_Data *data = elf_section_of_type(file, SHT_DYNAMIC, &section) ?
				 elf_section_data(&section) :
				 NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
			return true;
	return file->header.e_type == ET_EXEC;
}

/* An executable's thread-locals lie right below the thread pointer on x86, and above on arm64. */
static bool from_thread_pointer(const struct elf_file *file, u64 *value)
{
	GElf_Phdr tls;

	if (!is_executable(file) || !find_segment(file, PT_TLS, &tls))
		return false;
	if (file->header.e_machine == EM_AARCH64)
		*value += ROUND_UP(ARM64_THREAD_HEADER_SIZE, tls.p_align ?: 1);
	else
		*value -= ROUND_UP(tls.p_vaddr + tls.p_memsz, tls.p_align ?: 1) - tls.p_vaddr;
	return true;
}

static bool resolve(const struct operand_site *site, const char *name, enum symbol_use use,
		    u64 *value)
{
	const struct user_functions *functions = site->context;
	const struct elf_file *file = &functions->file;
	u64 got;

	if (use == SYMBOL_GOT_SLOT)
		return find_got_slot(file, name, value);
	if (!find_symbol(functions, name, site->address, value))
		return false;
	switch (use) {
	case SYMBOL_FROM_GOT:
		if (!find_symbol(functions, "_GLOBAL_OFFSET_TABLE_", 0, &got))
			return false;
		*value -= got;
		return true;
	case SYMBOL_FROM_TLS_BASE:
		/* In an executable the linker replaces the call by a read of the thread pointer. */
		return !is_executable(file) || from_thread_pointer(file, value);
	case SYMBOL_FROM_THREAD:
		return from_thread_pointer(file, value);
	default:
		return true;
	}
}

u32 usdt_site_arguments(const struct user_functions *functions, const struct usdt_note *note,
			struct usdt_argument *arguments)
{
	const struct operand_site site = {
		.machine = functions->file.header.e_machine,
		.address = note->address,
		.is_movable = functions->file.header.e_type != ET_EXEC,
		.resolve = resolve,
		.context = functions,
	};

	return usdt_arguments_parse(note->arguments, &site, arguments);
}
