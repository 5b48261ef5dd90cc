#include "probes/user/functions.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"
#include "probes/user/binary.h"
#include "symbols/demangle.h"
#include "symbols/elf/locate.h"

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define NATIVE_MACHINE EM_AARCH64
#endif

#define VERSION_HIDDEN 0x8000
#define NT_STAPSDT 3

#define AUTO_ELF AUTO(elf_file_close) struct elf_file

/* The caller keeps its descriptor. */
static bool open_copy(struct elf_file *file, int fd)
{
	return elf_file_open(file, fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

static Elf_Data *data_of_type(const struct elf_file *file, u32 type, struct elf_section *section)
{
	return elf_section_of_type(file, type, section) ? elf_section_data(section) : NULL;
}

bool is_native_elf(int fd)
{
	AUTO_ELF file = { 0 };

	return open_copy(&file, fd) && file.header.e_machine == NATIVE_MACHINE &&
	       file.header.e_ident[EI_CLASS] == ELFCLASS64;
}

char *elf_dynamic_string(int fd, int tag)
{
	AUTO_ELF file = { 0 };
	struct elf_section section;
	Elf_Data *data = open_copy(&file, fd) ? data_of_type(&file, SHT_DYNAMIC, &section) : NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == tag)
			return xstrdup(
				elf_strptr(file.elf, section.header.sh_link, entry.d_un.d_val) ?:
												 "");
	return NULL;
}

/* 0 if the address is not in the file's code. */
static u64 file_offset(const struct elf_file *file, u64 address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

u64 user_file_offset(int fd, u64 address)
{
	AUTO_ELF file = { 0 };

	return open_copy(&file, fd) ? file_offset(&file, address) : 0;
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

/* Symbols may come from a debug file, but offsets are always those of `code`. */
static bool add_symbols(const struct elf_file *file, u32 table, const struct elf_file *code,
			struct user_functions *functions)
{
	struct elf_section section;
	Elf_Data *versions =
		table == SHT_DYNSYM ? data_of_type(file, SHT_GNU_versym, &section) : NULL;
	Elf_Data *data = data_of_type(file, table, &section);
	const u64 bias = debug_file_bias(code, file);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const int type = GELF_ST_TYPE(symbol.st_info);
		const char *name = elf_strptr(file->elf, section.header.sh_link, symbol.st_name),
			   *version;
		AUTO_FREE char *full = NULL;
		u64 offset;

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    !name || strstr(name, ".cold"))
			continue;
		version = older_version(file, versions, i);
		full = version ? xasprintf("%s@%s", name, version) :
				 xstrndup(name, (strstr(name, "@@") ?: name + strlen(name)) - name);
		offset = file_offset(code, symbol.st_value + bias);
		if (offset)
			sites_add(type == STT_FUNC ? &functions->plain : &functions->indirect, full,
				  offset);
	}
	return data;
}

static bool add_debug_symbols(const struct elf_file *code, const char *path, u32 pid,
			      struct user_functions *functions)
{
	const struct file_sources sources = { .live = true };
	const struct file_identity identity = { .mapped = { .path = path, .pid = pid } };
	AUTO_ELF debug = { 0 };

	return (locate_debug_file(&sources, &identity, code, ".symtab", &debug) ||
		locate_packed_symbols(code, &debug)) &&
	       add_symbols(&debug, SHT_SYMTAB, code, functions);
}

int user_functions_read(int fd, const char *path, const struct script_host *host,
			struct user_functions *functions, struct error *err)
{
	static const char *const go_sections[] = { ".note.go.buildid", ".go.buildinfo",
						   ".gopclntab" };
	AUTO_ELF file = { 0 };
	struct elf_section section;

	if (!open_copy(&file, fd)) {
		fail(err, "%s is not an ELF file", path);
		return error_hint(err, "for a script, probe its interpreter");
	}
	add_symbols(&file, SHT_DYNSYM, &file, functions);
	functions->stripped = !add_symbols(&file, SHT_SYMTAB, &file, functions) &&
			      !add_debug_symbols(&file, path, running_pid(host), functions);
	for (size_t i = 0; i < ARRAY_SIZE(go_sections); i++)
		functions->is_go |= elf_section_named(&file, go_sections[i], &section);
	sites_sort(&functions->plain);
	sites_sort(&functions->indirect);
	return 0;
}

void user_functions_free(struct user_functions *functions)
{
	sites_free(&functions->plain);
	sites_free(&functions->indirect);
}

char *user_function_source_name(const char *symbol, bool with_arguments)
{
	return with_arguments ? demangle_with_parameters(symbol) : demangle(symbol);
}

/* In a C++ name with its arguments, a * is a pointer. */
static bool matches(const char *pattern, const char *name)
{
	return name &&
	       (!strcmp(pattern, name) || (!strchr(pattern, '(') && !fnmatch(pattern, name, 0)));
}

/* Programs linked long ago call an older version, so a name without @ stands for all. */
static bool symbol_matches(const char *pattern, const char *symbol)
{
	AUTO_FREE char *bare = xstrndup(symbol, strcspn(symbol, strchr(pattern, '@') ? "" : "@"));
	AUTO_FREE char *source = NULL;

	if (matches(pattern, bare))
		return true;
	source = user_function_source_name(bare, strchr(pattern, '('));
	return matches(pattern, source);
}

void user_functions_select(site_list *sites, const site_list *all, const char *pattern)
{
	AUTO_FREE char *wanted = xstrdup(pattern);
	char *version = strstr(wanted, "@@");

	if (version)
		*version = '\0';
	vec_for_each(site, all)
		if (version ? !strcmp(wanted, site->name) : symbol_matches(wanted, site->name))
			sites_add(sites, site->name, site->where);
}

void usdt_each(int fd,
	       void (*visit)(const char *provider, const char *name, const char *arguments,
			     void *context),
	       void *context)
{
	AUTO_ELF file = { 0 };
	struct elf_section section;
	size_t next = 0, owner, body;
	Elf_Data *data = NULL;
	GElf_Nhdr note;

	if (open_copy(&file, fd) && elf_section_named(&file, ".note.stapsdt", &section))
		data = elf_section_data(&section);
	while (data && (next = gelf_getnote(data, next, &note, &owner, &body))) {
		struct cursor cursor = cursor_over((const char *)data->d_buf + body, note.n_descsz);
		const char *provider, *name, *arguments;

		/* The addresses of the site, of .stapsdt.base and of the semaphore. */
		cursor_take(&cursor, gelf_fsize(file.elf, ELF_T_ADDR, 3, EV_CURRENT));
		provider = cursor_string(&cursor);
		name = cursor_string(&cursor);
		arguments = cursor_string(&cursor);
		if (note.n_type == NT_STAPSDT && !cursor.failed)
			visit(provider, name, arguments, context);
	}
}

bool usdt_semaphores_are_mapped_twice(int fd)
{
	const u64 page = getpagesize();
	AUTO_ELF file = { 0 };
	struct elf_section section;
	GElf_Phdr segment;
	u32 mappings = 0;

	if (!open_copy(&file, fd) || !elf_section_named(&file, ".probes", &section))
		return false;
	for (int i = 0; gelf_getphdr(file.elf, i, &segment); i++)
		mappings += segment.p_type == PT_LOAD && segment.p_flags & PF_W &&
			    segment.p_offset / page <= section.header.sh_offset / page &&
			    section.header.sh_offset <
				    ROUND_UP(segment.p_offset + segment.p_filesz, page);
	return mappings > 1;
}
