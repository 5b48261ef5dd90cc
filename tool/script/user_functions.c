#include "script/user_functions.h"

#include <elfutils/libdwelf.h>
#include <fnmatch.h>
#include <gelf.h>
#define xmemdup libiberty_xmemdup /* ours has other parameters */
#include <libiberty/demangle.h>
#undef xmemdup

#include "base/alloc.h"
#include "base/guard.h"
#include "base/out.h"
#include "script/user_binary.h"

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define NATIVE_MACHINE EM_AARCH64
#endif

#define VERSION_HIDDEN 0x8000
#define NT_STAPSDT 3

#define AUTO_ELF AUTO(elf_release)

static void elf_release(Elf **elf)
{
	elf_end(*elf);
}

static Elf *elf_open(int fd)
{
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	if (elf_kind(elf) == ELF_K_ELF)
		return elf;
	elf_end(elf);
	return NULL;
}

/* The first section of this type and, unless it is NULL, this name. */
static Elf_Data *find_section(Elf *elf, u32 type, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type &&
		    (!name || !strcmp(elf_strptr(elf, names, header->sh_name) ?: "", name)))
			return elf_getdata(section, NULL);
	return NULL;
}

static bool has_section(Elf *elf, u32 type, const char *name)
{
	GElf_Shdr header;

	return find_section(elf, type, name, &header);
}

bool is_native_elf(int fd)
{
	AUTO_ELF Elf *elf = elf_open(fd);
	GElf_Ehdr header;

	return elf && gelf_getehdr(elf, &header) && header.e_machine == NATIVE_MACHINE &&
	       gelf_getclass(elf) == ELFCLASS64;
}

char *elf_dynamic_string(int fd, int tag)
{
	AUTO_ELF Elf *elf = elf_open(fd);
	GElf_Shdr header;
	Elf_Data *data = find_section(elf, SHT_DYNAMIC, NULL, &header);
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == tag)
			return xstrdup(elf_strptr(elf, header.sh_link, entry.d_un.d_val) ?: "");
	return NULL;
}

/* 0 if the address is not in the file's code. */
static u64 file_offset(Elf *elf, u64 address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

u64 user_file_offset(int fd, u64 address)
{
	AUTO_ELF Elf *elf = elf_open(fd);

	return file_offset(elf, address);
}

/* The version of a dynamic symbol, if it is not the one that new programs get. */
static const char *older_version(Elf *elf, Elf_Data *versions, int symbol)
{
	GElf_Versym version;
	GElf_Verdef definition;
	GElf_Verdaux name;
	GElf_Shdr header;
	Elf_Data *data;

	if (!versions || !gelf_getversym(versions, symbol, &version) || !(version & VERSION_HIDDEN))
		return NULL;
	data = find_section(elf, SHT_GNU_verdef, NULL, &header);
	for (u64 at = 0; data && at < INT32_MAX && gelf_getverdef(data, (int)at, &definition);
	     at += definition.vd_next ?: INT32_MAX)
		if (definition.vd_ndx == (version & ~VERSION_HIDDEN) &&
		    gelf_getverdaux(data, (int)(at + definition.vd_aux), &name))
			return elf_strptr(elf, header.sh_link, name.vda_name);
	return NULL;
}

/* Symbols may come from a debug file, but offsets are always those of `code`. */
static bool add_symbols(Elf *elf, u32 table, Elf *code, struct user_functions *functions)
{
	GElf_Shdr header;
	Elf_Data *versions =
		table == SHT_DYNSYM ? find_section(elf, SHT_GNU_versym, NULL, &header) : NULL;
	Elf_Data *data = find_section(elf, table, NULL, &header);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const int type = GELF_ST_TYPE(symbol.st_info);
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name), *version;
		AUTO_FREE char *full = NULL;
		u64 offset;

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    !name || strstr(name, ".cold"))
			continue;
		version = older_version(elf, versions, i);
		full = version ? xasprintf("%s@%s", name, version) :
				 xstrndup(name, (strstr(name, "@@") ?: name + strlen(name)) - name);
		offset = file_offset(code, symbol.st_value);
		if (offset)
			sites_add(type == STT_FUNC ? &functions->plain : &functions->indirect, full,
				  offset);
	}
	return data;
}

static bool same_build(Elf *a, Elf *b)
{
	const void *first, *second;
	const ssize_t size = dwelf_elf_gnu_build_id(a, &first);

	return size > 0 && size == dwelf_elf_gnu_build_id(b, &second) &&
	       !memcmp(first, second, size);
}

/* A debug file of another build would plant breakpoints in the middle of instructions. */
static bool add_debug_file(Elf *code, const struct script_host *host, char *path,
			   struct user_functions *functions)
{
	AUTO_CLOSE int fd = user_file_open(host, path);
	AUTO_ELF Elf *debug = elf_open(fd);

	free(path);
	return debug && same_build(code, debug) && add_symbols(debug, SHT_SYMTAB, code, functions);
}

static bool add_debug_symbols(Elf *elf, const char *path, const struct script_host *host,
			      struct user_functions *functions)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { "/usr/lib/debug", "" } };
	AUTO(out_free) struct out by_id = { 0 };
	const int folder = (int)(basename(path) - path);
	const void *id;
	const ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);

	for (ssize_t i = 0; i < id_size; i++)
		out_printf(&by_id, i == 1 ? "/%02x" : "%02x", ((const u8 *)id)[i]);
	if (add_debug_file(elf, host,
			   xasprintf("/usr/lib/debug/.build-id/%s.debug", out_text(&by_id)),
			   functions))
		return true;
	for (size_t i = 0; link && i < ARRAY_SIZE(places); i++)
		if (add_debug_file(
			    elf, host,
			    xasprintf("%s%.*s%s%s", places[i][0], folder, path, places[i][1], link),
			    functions))
			return true;
	return false;
}

int user_functions_read(int fd, const char *path, const struct script_host *host,
			struct user_functions *functions, struct error *err)
{
	AUTO_ELF Elf *elf = elf_open(fd);

	if (!elf) {
		fail(err, "%s is not an ELF file", path);
		return error_hint(err, "for a script, probe its interpreter");
	}
	add_symbols(elf, SHT_DYNSYM, elf, functions);
	functions->stripped = !add_symbols(elf, SHT_SYMTAB, elf, functions) &&
			      !add_debug_symbols(elf, path, host, functions);
	functions->is_go = has_section(elf, SHT_NOTE, ".note.go.buildid") ||
			   has_section(elf, SHT_PROGBITS, ".go.buildinfo") ||
			   has_section(elf, SHT_PROGBITS, ".gopclntab");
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
	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
		return NULL;
	return rust_demangle(symbol, 0) ?:
		       cplus_demangle_v3(symbol, with_arguments ? DMGL_PARAMS | DMGL_ANSI : 0);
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
	AUTO_ELF Elf *elf = elf_open(fd);
	GElf_Shdr header;
	Elf_Data *data = find_section(elf, SHT_NOTE, ".note.stapsdt", &header);
	size_t next = 0, owner, body;
	GElf_Nhdr note;

	while (data && (next = gelf_getnote(data, next, &note, &owner, &body))) {
		/* Three addresses, then three strings. */
		const char *at = (const char *)data->d_buf + body, *end = at + note.n_descsz;
		const char *strings[3];
		size_t count = 0;

		at += MIN(3 * gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT), note.n_descsz);
		for (; count < ARRAY_SIZE(strings) && memchr(at, '\0', end - at);
		     at += strlen(at) + 1)
			strings[count++] = at;
		if (note.n_type == NT_STAPSDT && count == ARRAY_SIZE(strings))
			visit(strings[0], strings[1], strings[2], context);
	}
}
