#include "symbols/dwarf/debug_info.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/notice_once.h"
#include "symbols/debug/supplement.h"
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

static void begin(struct debug_info *info, struct elf_file *file)
{
	const char *fault;

	info->file = *file;
	file->elf = NULL;
	fault = debug_sections_unpack(&info->file, &info->buffers);
	if (!fault)
		info->dwarf = dwarf_begin_elf(info->file.elf, DWARF_C_READ, NULL);
	if (!info->dwarf) {
		info->fault = xstrdup(fault ?: dwarf_errmsg(-1));
		return;
	}
	debug_sections_end_strings(&info->file);
	/* Left alone, libdw would open whatever path .gnu_debugaltlink holds, even a FIFO. */
	dwarf_setalt(info->dwarf, info->dwarf);
}

static void add_supplement(struct debug_info *info, const char *path)
{
	struct elf_file file;

	if (supplement_open(&info->owner, &info->file, &file)) {
		info->supplement = NEW(struct debug_info);
		hide_unused_sections(&file);
		begin(info->supplement, &file);
		elf_file_detach(&info->supplement->file);
	}
	info->lacks_supplement = !info->supplement || !info->supplement->dwarf;
	if (info->lacks_supplement)
		info->fault = xasprintf("its supplement %s is missing, or of another build", path);
	else
		dwarf_setalt(info->dwarf, info->supplement->dwarf);
}

static void open_file(struct debug_info *info, struct elf_file *file, u64 bias,
		      struct debug_owner owner)
{
	const char *supplement;

	*info = (struct debug_info){ .bias = bias, .owner = owner };
	begin(info, file);
	supplement = info->dwarf ? supplement_path(&info->file) : NULL;
	if (supplement)
		add_supplement(info, supplement);
	elf_file_detach(&info->file);
}

void debug_info_open(struct debug_info *info, struct elf_file *file, u64 bias,
		     struct debug_owner owner)
{
	hide_unused_sections(file);
	open_file(info, file, bias, owner);
}

void debug_info_open_whole(struct debug_info *info, struct elf_file *file, u64 bias,
			   struct debug_owner owner)
{
	struct elf_section section;

	open_file(info, file, bias, owner);
	/* Types would be wrong: see follow(). */
	if (!info->fault && elf_section_named(&info->file, ".debug_sup", &section)) {
		info->lacks_supplement = true;
		info->fault = xstrdup("probes do not read the supplement of `dwz --dwarf-5`");
	}
}

void debug_info_tell_of_fault(struct debug_info *info)
{
	AUTO_FREE char *fault = TAKE(info->fault);

	if (fault)
		notice_once("cannot read all the debug information of %s: %s", info->owner.path,
			    fault);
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
	split_units_free(&info->split);
	dwarf_end(TAKE(info->dwarf));
	elf_file_close(&info->file);
	section_buffers_free(&info->buffers);
	free(info->owner.path);
	free(info->fault);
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
	bool is_whole = true;
	Dwarf_Die die;
	int status;

	info->has_units = true;
	while (!(status = dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL))) {
		Dwarf_Addr base, start, end;
		ptrdiff_t next = 0;

		is_whole &= !!die.addr;
		/* What the linker discarded is left at 0. */
		while (die.addr && info->units.count < UNIT_RANGES_MAX &&
		       (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0)
			if (start && start < end)
				vec_push(&info->units, (struct unit_range){ start, end, die });
	}
	vec_sort(&info->units, by_start);
	if ((status < 0 || !is_whole) && !info->fault)
		info->fault = xstrdup("a unit is damaged, or of an unknown version of DWARF");
	debug_info_tell_of_fault(info);
}

/* It may be a skeleton, which has the unit's lines. */
static Dwarf_Die *unit_at(struct debug_info *info, u64 address)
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

Dwarf_Die *debug_info_whole_unit(struct debug_info *info, Dwarf_Die *unit)
{
	const char *name = unit ? split_unit_name(unit) : NULL;
	Dwarf_Die *whole =
		name ? split_unit_of(&info->split, &info->owner, &info->file, unit) : unit;

	if (name && !whole && !info->lacks_split_unit) {
		info->lacks_split_unit = true;
		notice_once("cannot read all the debug information of %s: neither %s nor %s.dwp is "
			    "there, readable and of this build",
			    info->owner.path, name, info->owner.path);
	}
	return whole;
}

Dwarf_Die *debug_info_unit(struct debug_info *info, u64 address)
{
	return debug_info_whole_unit(info, unit_at(info, address));
}

struct source_line debug_info_line(struct debug_info *info, u64 address)
{
	Dwarf_Die *unit = unit_at(info, address);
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

/* libdw 0.188 looks for the target of DW_FORM_ref_sup4 in the wrong file. */
static bool follow(Dwarf_Die *die, u32 name)
{
	Dwarf_Attribute reference;

	if (!dwarf_attr(die, name, &reference))
		return false;
	if (reference.form == DW_FORM_ref_sup4)
		reference.form = DW_FORM_GNU_ref_alt;
	return dwarf_formref_die(&reference, die);
}

/* Of the function itself, or of its declaration. */
static const char *text_of(Dwarf_Die die, u32 name)
{
	Dwarf_Attribute attribute;

	for (u32 step = 0; step < SCOPES_MAX; step++) {
		if (dwarf_attr(&die, name, &attribute))
			return dwarf_formstring(&attribute);
		if (!follow(&die, DW_AT_abstract_origin) && !follow(&die, DW_AT_specification))
			break;
	}
	return NULL;
}

static struct inlined_call describe_call(Dwarf_Die *unit, Dwarf_Die *die)
{
	struct inlined_call call = { .site.number = number_of(die, DW_AT_call_line) };
	const char *mangled = text_of(*die, DW_AT_linkage_name);
	const char *plain = text_of(*die, DW_AT_name);
	Dwarf_Files *files;

	call.name = mangled ? demangle(mangled) : NULL;
	if (!call.name && plain)
		call.name = xstrdup(plain);
	if (!dwarf_getsrcfiles(unit, &files, NULL))
		call.site.path = dwarf_filesrc(files, number_of(die, DW_AT_call_file), NULL, NULL);
	return call;
}

static struct inlined_calls *find_calls(Dwarf_Die *unit, Dwarf_Die scope, u64 address)
{
	Dwarf_Die inlined[INLINED_CALLS_MAX];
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
	Dwarf_Die *unit, *whole;

	if (calls || info->lacks_supplement)
		return calls;
	unit = unit_at(info, address);
	whole = debug_info_whole_unit(info, unit);
	if (!whole)
		return NULL;
	calls = find_calls(unit, *whole, address - info->bias);
	table_put(&info->inlined, address, calls);
	return calls;
}
