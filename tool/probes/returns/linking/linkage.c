#include "probes/returns/linking/linkage.h"

#include "base/alloc.h"

enum relocation_kind {
	RELOCATION_ADDRESS, /* of something in the same file */
	RELOCATION_IFUNC,   /* what the resolver at `address` returns */
	RELOCATION_SYMBOL,
};

struct relocation {
	u64 slot, address;
	const char *symbol;
	enum relocation_kind kind;
	bool is_weak;
	bool is_got; /* the program itself never writes there */
};

static int module_open(struct module *module, int fd, const struct user_functions *functions,
		       struct error *err)
{
	module->fd = fd;
	module->is_glibc = user_function_named(functions, "_IO_file_overflow");
	return elf_code_open(&module->code, functions, err);
}

int linkage_open(struct linkage *linkage, int fd, const struct user_functions *functions,
		 const struct script_host *host, struct error *err)
{
	linkage->host = host;
	return module_open(&linkage->probed, fd, functions, err);
}

static void module_close(struct module *module)
{
	elf_code_close(&module->code);
	user_functions_free(&module->own_functions);
	vec_free(&module->relocations);
}

void linkage_close(struct linkage *linkage)
{
	vec_for_each(library, &linkage->libraries) {
		if (library->module) {
			module_close(library->module);
			free(library->module);
		}
	}
	libraries_close(&linkage->libraries);
	module_close(&linkage->probed);
}

static bool read_relocation(struct module *module, const struct elf_section *section,
			    Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;
	u64 addend;

	if (section->header.sh_type == SHT_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	elf_code_read(&module->code, plain.r_offset, elf_code_word_size(&module->code), &addend);
	*out = (GElf_Rela){ plain.r_offset, plain.r_info, (s64)addend };
	return true;
}

/* False for those that give no function's address. */
static bool classify(u16 machine, u32 type, struct relocation *relocation)
{
	static const struct {
		u16 machine;
		u32 relative, ifunc, absolute, data_slot, jump_slot;
	} types[] = {
		{ EM_X86_64, R_X86_64_RELATIVE, R_X86_64_IRELATIVE, R_X86_64_64, R_X86_64_GLOB_DAT,
		  R_X86_64_JUMP_SLOT },
		{ EM_386, R_386_RELATIVE, R_386_IRELATIVE, R_386_32, R_386_GLOB_DAT,
		  R_386_JMP_SLOT },
		{ EM_AARCH64, R_AARCH64_RELATIVE, R_AARCH64_IRELATIVE, R_AARCH64_ABS64,
		  R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (types[i].machine != machine)
			continue;
		relocation->kind = type == types[i].relative ? RELOCATION_ADDRESS :
				   type == types[i].ifunc    ? RELOCATION_IFUNC :
							       RELOCATION_SYMBOL;
		relocation->is_got = type == types[i].ifunc || type == types[i].data_slot ||
				     type == types[i].jump_slot;
		return relocation->is_got || type == types[i].relative || type == types[i].absolute;
	}
	return false;
}

static void read_relocation_section(struct module *module, const struct elf_section *section)
{
	const struct elf_file *file = &module->code.functions->file;
	Elf_Data *data = elf_section_data(section), *symbols = NULL;
	struct elf_section table;
	GElf_Rela entry;

	if (elf_section_at(file, section->header.sh_link, &table))
		symbols = elf_section_data(&table);
	for (int i = 0; data && read_relocation(module, section, data, i, &entry); i++) {
		struct relocation relocation = { .slot = entry.r_offset,
						 .address = entry.r_addend };
		GElf_Sym symbol;

		if (!classify(file->header.e_machine, GELF_R_TYPE(entry.r_info), &relocation))
			continue;
		if (relocation.kind == RELOCATION_SYMBOL && symbols &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol)) {
			relocation.symbol =
				elf_strptr(file->elf, table.header.sh_link, symbol.st_name);
			relocation.is_weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK;
		}
		if (relocation.kind != RELOCATION_SYMBOL || relocation.symbol)
			vec_push(&module->relocations, relocation);
	}
}

static int by_slot(const void *left, const void *right)
{
	return COMPARE(((const struct relocation *)left)->slot,
		       ((const struct relocation *)right)->slot);
}

static const struct relocation *relocation_at(struct module *module, u64 slot)
{
	const struct relocation key = { .slot = slot };

	if (!module->has_relocations) {
		struct elf_section section = {};

		while (elf_next_section(&module->code.functions->file, &section))
			if (section.header.sh_flags & SHF_ALLOC &&
			    (section.header.sh_type == SHT_RELA ||
			     section.header.sh_type == SHT_REL))
				read_relocation_section(module, &section);
		vec_sort(&module->relocations, by_slot);
		module->has_relocations = true;
	}
	if (!module->relocations.count)
		return NULL;
	return bsearch(&key, module->relocations.items, module->relocations.count, sizeof(key),
		       by_slot);
}

u64 module_pointer(struct module *module, u64 slot)
{
	const struct relocation *relocation = relocation_at(module, slot);
	u64 word;

	if (relocation)
		return relocation->kind == RELOCATION_ADDRESS ? relocation->address : 0;
	/* The file is linked at a fixed address, or its relocations are packed. */
	return elf_code_read(&module->code, slot, elf_code_word_size(&module->code), &word) ? word :
											      0;
}

static struct module *module_of(struct linkage *linkage, struct library *library, struct error *err)
{
	struct module *module = library->module;

	if (library == linkage->libraries.items)
		return &linkage->probed;
	if (module)
		return module;
	module = NEW(struct module);
	if (!user_functions_read(library->file.fd, library->path, linkage->host,
				 &module->own_functions, err) &&
	    !module_open(module, library->file.fd, &module->own_functions, err))
		return library->module = module;
	module_close(module);
	free(module);
	return NULL;
}

u64 module_address_taken(struct module *module, struct known_value value)
{
	if (value.kind == VALUE_UNKNOWN && module->code.got)
		return (u32)(module->code.got + value.constant);
	if (value.kind == VALUE_SLOT)
		return module_pointer(module, value.memory);
	return value.kind == VALUE_EXACT ? value.constant : 0;
}

/* We run no stranger's resolver, but it can only return a function whose address it takes. */
static int add_choices(struct module *module, u64 resolver, place_list *targets, struct error *err)
{
	struct elf_code *code = &module->code;
	const struct body body = elf_code_body(code, resolver);
	const instruction_list *listing = elf_code_listing(code, &body);
	const size_t before = targets->count;
	bool looks_elsewhere = false;

	for (size_t i = 0; listing && i < listing->count; i++) {
		const struct instruction *instruction = &listing->items[i];
		/* In 32-bit code each branch adds to the GOT's address, maybe in one register. */
		const struct instruction *first = code->got ? instruction : listing->items;
		const u64 choice = module_address_taken(module, value_of(instruction, first));
		const struct body chosen = elf_code_body(code, choice);

		/* As those do that prefer the vDSO, in which no uprobe can go. */
		looks_elsewhere |= instruction->flow == FLOW_CALL && !instruction->target;
		if (elf_code_offset(code, choice) && chosen.start == choice && !chosen.is_guess)
			vec_push(targets, (struct place){ module, choice });
	}
	if (targets->count == before || looks_elsewhere)
		return fail(err, "it ends by jumping to an IFUNC whose choices are not known");
	return 0;
}

static int add_definitions(struct linkage *linkage, struct library *library, const char *name,
			   place_list *targets, struct error *err)
{
	for (const struct export *export = NULL;
	     (export = library_next_export(library, name, export));) {
		struct module *module = module_of(linkage, library, err);

		if (!module)
			return -1;
		if (!export->is_ifunc)
			vec_push(targets, (struct place){ module, export->address });
		else if (add_choices(module, export->address, targets, err))
			return -1;
	}
	return 0;
}

static int resolve_symbol(struct linkage *linkage, const struct relocation *relocation,
			  place_list *targets, struct error *err)
{
	const char *name = relocation->symbol;
	const size_t before = targets->count;

	if (!linkage->libraries.count)
		libraries_find(&linkage->libraries, linkage->probed.code.functions, linkage->host);
	vec_for_each(library, &linkage->libraries)
		if (add_definitions(linkage, library, name, targets, err))
			return -1;
	/* A weak symbol that nobody defines is never jumped to. */
	if (targets->count == before && !relocation->is_weak)
		return fail(err, "it ends by jumping to %s, which no library of the target has",
			    name);
	return 0;
}

int linkage_resolve(struct linkage *linkage, struct module *module, u64 slot, place_list *targets,
		    struct error *err)
{
	const struct relocation *relocation = relocation_at(module, slot);
	const u64 address = module_pointer(module, slot);

	if ((relocation && relocation->is_got) || elf_code_is_constant(&module->code, slot)) {
		if (relocation && relocation->kind == RELOCATION_SYMBOL)
			return resolve_symbol(linkage, relocation, targets, err);
		if (relocation && relocation->kind == RELOCATION_IFUNC)
			return add_choices(module, relocation->address, targets, err);
		if (elf_code_offset(&module->code, address)) {
			vec_push(targets, (struct place){ module, address });
			return 0;
		}
	}
	return fail(err, "it ends by jumping through a function pointer");
}
