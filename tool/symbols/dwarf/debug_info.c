#include "symbols/dwarf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "symbols/demangle.h"

#define UNIT_RANGES_MAX (16 << 20)
#define SCOPES_MAX 64

struct unit_range {
	u64 start, end;
	Dwarf_Die unit;
};

/* libdw inflates every section that it knows, at once. These are about variables and macros. */
static void hide_unused_sections(const struct elf_file *file)
{
	static const char *const unused[] = { ".debug_loc", ".debug_loclists", ".debug_macro",
					      ".debug_macinfo", ".debug_pubnames" };
	struct elf_section section;

	for (size_t i = 0; i < ARRAY_SIZE(unused); i++) {
		if (!elf_section_named(file, unused[i], &section))
			continue;
		section.header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section.handle, &section.header);
	}
}

void debug_info_open_whole(struct debug_info *info, struct elf_file *file, u64 bias)
{
	struct elf_section section;

	*info = (struct debug_info){ .file = *file, .bias = bias };
	file->elf = NULL;
	if (elf_sections_fit(&info->file, "debug"))
		info->dwarf = dwarf_begin_elf(info->file.elf, DWARF_C_READ, NULL);
	elf_file_detach(&info->file);
	/* Left alone, libdw would open whatever path .gnu_debugaltlink holds, even a FIFO. */
	if (info->dwarf)
		dwarf_setalt(info->dwarf, info->dwarf);
	info->lacks_supplement = elf_section_named(&info->file, ".gnu_debugaltlink", &section) ||
				 elf_section_named(&info->file, ".debug_sup", &section);
}

void debug_info_open(struct debug_info *info, struct elf_file *file, u64 bias)
{
	hide_unused_sections(file);
	debug_info_open_whole(info, file, bias);
}

const char *debug_info_supplement_link(const struct debug_info *info, struct build_id *id)
{
	const char *path;
	const void *bytes;
	const ssize_t size =
		info->dwarf ? dwelf_dwarf_gnu_debugaltlink(info->dwarf, &path, &bytes) : 0;

	if (size <= 0)
		return NULL;
	*id = build_id_from(bytes, size);
	return path;
}

void debug_info_add_supplement(struct debug_info *info, struct elf_file *file)
{
	info->supplement = NEW(struct debug_info);
	debug_info_open(info->supplement, file, 0);
	if (!info->supplement->dwarf)
		return;
	dwarf_setalt(info->dwarf, info->supplement->dwarf);
	info->lacks_supplement = false;
}

static void free_calls(void *object)
{
	struct inlined_calls *calls = object;

	for (u32 i = 0; i < calls->count; i++)
		free(calls->items[i].name);
	free(calls);
}

void debug_info_close(struct debug_info *info)
{
	vec_free(&info->units);
	dwarf_end(TAKE(info->dwarf));
	elf_file_close(&info->file);
	table_free(&info->inlined, free_calls);
	if (info->supplement)
		debug_info_close(info->supplement);
	free(info->supplement);
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct unit_range *)left)->start,
		       ((const struct unit_range *)right)->start);
}

static int by_holding(const void *key, const void *item)
{
	const struct unit_range *range = item;
	const u64 address = *(const u64 *)key;

	return address < range->start ? -1 : address >= range->end;
}

/* dwarf_addrdie() needs .debug_aranges, which clang and rustc may leave out. */
static void index_units(struct debug_info *info)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	info->has_units = true;
	while (!dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL)) {
		Dwarf_Addr base, start, end;
		ptrdiff_t next = 0;

		/* What the linker discarded is left at 0. */
		while (die.addr && info->units.count < UNIT_RANGES_MAX &&
		       (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0)
			if (start && start < end)
				vec_push(&info->units, (struct unit_range){ start, end, die });
	}
	vec_sort(&info->units, by_start);
}

Dwarf_Die *debug_info_unit(struct debug_info *info, u64 address)
{
	struct unit_range *range;

	address -= info->bias;
	if (info->dwarf && !info->has_units)
		index_units(info);
	if (!info->units.count)
		return NULL;
	range = bsearch(&address, info->units.items, info->units.count, sizeof(*range), by_holding);
	return range ? &range->unit : NULL;
}

struct source_line debug_info_line(struct debug_info *info, u64 address)
{
	Dwarf_Die *unit = debug_info_unit(info, address);
	Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address - info->bias) : NULL;
	int number;

	if (!row || dwarf_lineno(row, &number))
		return (struct source_line){};
	return (struct source_line){ dwarf_linesrc(row, NULL, NULL), number };
}

/* dwarf_getscopes() does not look into namespaces, where rustc and clang put their functions. */
static bool enter_scope(Dwarf_Die *scope, u64 address, u32 depth)
{
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		Dwarf_Die inner = child;

		if (dwarf_tag(&child) == DW_TAG_namespace ?
			    depth < SCOPES_MAX && enter_scope(&inner, address, depth + 1) :
			    dwarf_haspc(&child, address) > 0) {
			*scope = inner;
			return true;
		}
	}
	return false;
}

static u64 number_of(Dwarf_Die *die, u32 name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

static struct inlined_call describe_call(Dwarf_Die *unit, Dwarf_Die *die)
{
	struct inlined_call call = { .site.number = number_of(die, DW_AT_call_line) };
	Dwarf_Attribute attribute;
	const char *mangled =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
	const char *plain = dwarf_diename(die);
	Dwarf_Files *files;

	call.name = mangled ? demangle(mangled) : NULL;
	if (!call.name && plain)
		call.name = xstrdup(plain);
	if (!dwarf_getsrcfiles(unit, &files, NULL))
		call.site.path = dwarf_filesrc(files, number_of(die, DW_AT_call_file), NULL, NULL);
	return call;
}

static struct inlined_calls *find_calls(Dwarf_Die *unit, u64 address)
{
	Dwarf_Die scope = *unit, inlined[INLINED_CALLS_MAX];
	struct inlined_calls *calls;
	u32 count = 0;

	while (count < INLINED_CALLS_MAX && enter_scope(&scope, address, 0))
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			inlined[count++] = scope;
	calls = xcalloc(1, sizeof(*calls) + count * sizeof(*calls->items));
	while (count)
		calls->items[calls->count++] = describe_call(unit, &inlined[--count]);
	return calls;
}

const struct inlined_calls *debug_info_inlined(struct debug_info *info, u64 address)
{
	struct inlined_calls *calls = table_get(&info->inlined, address);
	Dwarf_Die *unit;

	if (calls || info->lacks_supplement)
		return calls;
	unit = debug_info_unit(info, address);
	if (!unit)
		return NULL;
	calls = find_calls(unit, address - info->bias);
	table_put(&info->inlined, address, calls);
	return calls;
}
