#include "probes/user/functions.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "probes/user/binary.h"
#include "symbols/demangle.h"
#include "symbols/elf/locate.h"
#include "symbols/go/pclntab.h"

#define VERSION_HIDDEN 0x8000

static Elf_Data *data_of_type(const struct elf_file *file, u32 type, struct elf_section *section)
{
	return elf_section_of_type(file, type, section) ? elf_section_data(section) : NULL;
}

u64 user_code_offset(const struct elf_file *file, u64 address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

/* The version of a dynamic symbol, if it is not the one that new programs get. */
static const char *older_version(const struct elf_file *file, Elf_Data *versions, int symbol)
{
	struct elf_section section;
	GElf_Versym version;
	GElf_Verdef definition;
	GElf_Verdaux name;
	Elf_Data *data;

	if (!versions || !gelf_getversym(versions, symbol, &version) || !(version & VERSION_HIDDEN))
		return NULL;
	data = data_of_type(file, SHT_GNU_verdef, &section);
	for (u64 at = 0; data && at < INT32_MAX && gelf_getverdef(data, (int)at, &definition);
	     at += definition.vd_next ?: INT32_MAX)
		if (definition.vd_ndx == (version & ~VERSION_HIDDEN) &&
		    gelf_getverdaux(data, (int)(at + definition.vd_aux), &name))
			return elf_strptr(file->elf, section.header.sh_link, name.vda_name);
	return NULL;
}

static u32 flags_of(const GElf_Sym *symbol, u32 table)
{
	return (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? FUNCTION_INDIRECT : 0) |
	       (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? FUNCTION_LOCAL : 0) |
	       (table == SHT_DYNSYM ? FUNCTION_EXPORTED : 0);
}

static void add_function(struct user_functions *functions, char *name, u64 address, u64 size,
			 u32 flags)
{
	const u64 offset = user_code_offset(&functions->file, address);

	if (offset)
		vec_push(&functions->all,
			 (struct user_function){ name, offset, address, size, flags });
	else
		free(name);
}

/* Symbols may come from a debug file, but offsets are always those of the binary. */
static bool add_symbols(const struct elf_file *file, u32 table, struct user_functions *functions)
{
	struct elf_section section;
	Elf_Data *versions =
		table == SHT_DYNSYM ? data_of_type(file, SHT_GNU_versym, &section) : NULL;
	Elf_Data *data = data_of_type(file, table, &section);
	const u64 bias = debug_file_bias(&functions->file, file);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const int type = GELF_ST_TYPE(symbol.st_info);
		const char *name = elf_strptr(file->elf, section.header.sh_link, symbol.st_name);
		const char *version;

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    !name)
			continue;
		version = older_version(file, versions, i);
		add_function(functions,
			     version ? xasprintf("%s@%s", name, version) :
				       xstrndup(name,
						(strstr(name, "@@") ?: name + strlen(name)) - name),
			     symbol.st_value + bias, symbol.st_size, flags_of(&symbol, table));
	}
	return data;
}

static bool add_debug_symbols(struct user_functions *functions)
{
	const struct file_sources sources = { .live = true };
	const struct file_identity identity = { .mapped = { .path = functions->path,
							    .pid = functions->pid } };
	struct elf_file *debug = &functions->symbols_file;

	return (locate_debug_file(&sources, &identity, &functions->file, ".symtab", debug) ||
		locate_packed_symbols(&functions->file, debug)) &&
	       add_symbols(debug, SHT_SYMTAB, functions);
}

static int by_offset_and_name(const void *left, const void *right)
{
	const struct user_function *a = left, *b = right;

	return COMPARE(a->offset, b->offset) ?: strcmp(a->name, b->name);
}

/* An exported function is in both symbol tables. */
static void sort_functions(struct user_functions *functions)
{
	size_t kept = 0;

	vec_sort(&functions->all, by_offset_and_name);
	vec_for_each(function, &functions->all) {
		if (kept && !by_offset_and_name(&functions->all.items[kept - 1], function)) {
			functions->all.items[kept - 1].flags |= function->flags & FUNCTION_EXPORTED;
			free(function->name);
		} else {
			functions->all.items[kept++] = *function;
		}
	}
	functions->all.count = kept;
}

/* Before Go 1.18 there is no table that we read, and all but cgo's C functions have a dot. */
static void mark_old_go(struct user_functions *functions)
{
	const bool has_register_abi = user_function_named(functions, "runtime.spillArgs") ||
				      user_function_named(functions, "runtime.spillArgs.abi0");

	if (!user_function_named(functions, "runtime.main"))
		return;
	vec_for_each(function, &functions->all)
		if (strchr(function->name, '.'))
			function->flags |=
				FUNCTION_GO | (has_register_abi ? 0 : FUNCTION_GO_STACK_ABI);
}

static void add_go_functions(struct user_functions *functions)
{
	go_function_list table = {};
	size_t next = 0;

	go_functions_read(&functions->file, &table);
	if (!table.count)
		mark_old_go(functions);
	for (size_t i = 0, symbols = functions->all.count; i < table.count; i++) {
		const struct go_function *go = &table.items[i];
		const u32 flags = FUNCTION_GO | (go->is_assembly ? FUNCTION_GO_ASSEMBLY : 0);
		bool has_symbol = false;

		for (; next < symbols && functions->all.items[next].address <= go->address;
		     next++) {
			if (functions->all.items[next].address != go->address)
				continue;
			functions->all.items[next].flags |= flags;
			has_symbol = true;
		}
		if (!has_symbol)
			add_function(functions, xstrdup(go->name), go->address, go->size, flags);
	}
	functions->stripped &= !table.count;
	vec_free(&table);
	sort_functions(functions);
}

static void mark_by_name(struct user_function *function)
{
	const char *cold = strstr(function->name, ".cold");
	const char *suffix = strrchr(function->name, '.');

	if (function->flags & FUNCTION_GO) {
		if (suffix && !strcmp(suffix, ".abi0"))
			function->flags |= FUNCTION_GO_STACK_ABI;
	} else if (cold && (!cold[strlen(".cold")] || cold[strlen(".cold")] == '.')) {
		function->flags |= FUNCTION_COLD;
	}
}

int user_functions_read(int fd, const char *path, const struct script_host *host,
			struct user_functions *functions, struct error *err)
{
	if (!elf_file_open(&functions->file, fcntl(fd, F_DUPFD_CLOEXEC, 0))) {
		fail(err, "%s is not an ELF file", path);
		return error_hint(err, "for a script, probe its interpreter");
	}
	functions->path = xstrdup(path);
	functions->pid = running_pid(host);
	add_symbols(&functions->file, SHT_DYNSYM, functions);
	functions->has_symtab = add_symbols(&functions->file, SHT_SYMTAB, functions) ||
				add_debug_symbols(functions);
	functions->stripped = !functions->has_symtab;
	sort_functions(functions);
	functions->is_go = elf_is_go(&functions->file);
	if (functions->is_go)
		add_go_functions(functions);
	vec_for_each(function, &functions->all)
		mark_by_name(function);
	return 0;
}

void user_functions_free(struct user_functions *functions)
{
	vec_for_each(function, &functions->all)
		free(function->name);
	vec_free(&functions->all);
	elf_file_close(&functions->file);
	elf_file_close(&functions->symbols_file);
	free(TAKE(functions->path));
}

const struct user_function *user_function_at(const struct user_functions *functions, u64 offset)
{
	const struct user_function *all = functions->all.items, *found = NULL;
	size_t low = 0, high = functions->all.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (all[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i-- && all[i].offset == all[low - 1].offset;)
		if (!found || all[i].size >= found->size)
			found = &all[i];
	return found && offset - found->offset < MAX(found->size, 1) ? found : NULL;
}

const struct user_function *user_function_named(const struct user_functions *functions,
						const char *symbol)
{
	vec_for_each(function, &functions->all)
		if (!strcmp(function->name, symbol))
			return function;
	return NULL;
}

char *user_function_source_name(const char *symbol, bool with_arguments)
{
	return with_arguments ? demangle_with_parameters(symbol) : demangle(symbol);
}

static bool matches(const char *pattern, bool is_glob, const char *name)
{
	return name && (is_glob ? !fnmatch(pattern, name, 0) : !strcmp(pattern, name));
}

/* Other dots belong to the name, as in Zig, OCaml and Rust's older symbols. */
static bool is_compilers_suffix(const char *dot)
{
	static const char *const words[] = { "constprop", "isra",     "part",	     "cold",
					     "lto_priv",  "llvm",     "specialized", "__uniq",
					     "clone",	  "argprom",  "argelim",     "localalias",
					     "default",	  "resolver", "ifunc" };
	/* Of target_clones. */
	static const char *const features[] = { "arch_", "avx", "sse",	  "ssse",
						"fma",	 "bmi", "popcnt", "_M" };
	const size_t length = strcspn(dot + 1, ".");

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (length == strlen(words[i]) && starts_with(dot + 1, words[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		if (starts_with(dot + 1, features[i]))
			return true;
	return length && strspn(dot + 1, "0123456789") == length;
}

size_t user_function_stem_length(const struct user_function *function)
{
	const char *name = function->name, *end = name + strcspn(name, ".@");
	const size_t length = strlen(name), abi = strlen(".abi0");

	if (function->flags & FUNCTION_GO)
		return length > abi && !strcmp(name + length - abi, ".abi0") ? length - abi :
									       length;
	/* The second of two dots is Rust's too. */
	while (*end == '.' && (end == name || end[-1] == '.' || !is_compilers_suffix(end)))
		end += 1 + strcspn(end + 1, ".@");
	return end - name;
}

/* The function that picks one of the target_clones is none of them. */
static bool is_resolver(const char *suffix)
{
	return starts_with(suffix, ".resolver") || starts_with(suffix, ".ifunc");
}

/* Programs linked long ago call an older version, so a name without @ stands for all. */
static bool symbol_matches(const char *pattern, bool is_glob, const struct user_function *function)
{
	const char *symbol = function->name;
	const size_t stem_length = user_function_stem_length(function);
	AUTO_FREE char *bare = xstrndup(symbol, strcspn(symbol, strchr(pattern, '@') ? "" : "@"));
	AUTO_FREE char *source = NULL;

	if (matches(pattern, is_glob, bare))
		return true;
	if (is_resolver(symbol + stem_length))
		return false;
	if (symbol[stem_length] == '.') {
		bare[stem_length] = '\0';
		if (matches(pattern, is_glob, bare))
			return true;
	}
	source = user_function_source_name(bare, strchr(pattern, '('));
	return matches(pattern, is_glob, source);
}

static void find(const struct user_functions *functions, const char *pattern, bool is_glob,
		 user_function_refs *found)
{
	AUTO_FREE char *wanted = xstrdup(pattern);
	char *version = strstr(wanted, "@@");

	if (version)
		*version = '\0';
	vec_for_each(function, &functions->all)
		if (!(function->flags & FUNCTION_COLD) &&
		    (version ? !strcmp(wanted, function->name) :
			       symbol_matches(wanted, is_glob, function)))
			vec_push(found, function);
}

bool user_functions_find(const struct user_functions *functions, const char *pattern,
			 user_function_refs *found)
{
	/* In a C++ name with its parameters, a * is a pointer. */
	const bool may_be_glob =
		is_wildcard(pattern) && (functions->is_go || !strchr(pattern, '('));

	find(functions, pattern, false, found);
	if (found->count || !may_be_glob)
		return false;
	find(functions, pattern, true, found);
	return true;
}

bool user_name_is_pattern(const struct user_functions *functions, const char *name)
{
	user_function_refs found = {};
	const bool is_glob = is_wildcard(name) && user_functions_find(functions, name, &found);

	vec_free(&found);
	return is_glob;
}
