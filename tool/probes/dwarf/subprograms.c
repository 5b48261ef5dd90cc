#include "probes/dwarf/subprograms.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "symbols/elf/locate.h"

#define DEPTH_MAX 128
#define ORIGINS_MAX 8
#define DWARF_MEGABYTES_MAX 512 /* all of it is read, on a machine that has other work */

static struct subprograms *latest;

u64 die_number(Dwarf_Die *die, u32 attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &value) ? 0 : value;
}

bool die_flag(Dwarf_Die *die, u32 attribute)
{
	Dwarf_Attribute found;
	bool value;

	if (!dwarf_attr_integrate(die, attribute, &found))
		return false;
	return dwarf_formflag(&found, &value) ? die_number(die, attribute) : value;
}

bool die_reference(Dwarf_Die *die, u32 attribute, Dwarf_Die *target)
{
	Dwarf_Attribute found;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), target);
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die, next;
	Dwarf_Attribute found;

	for (u32 i = 0;
	     i < ORIGINS_MAX &&
	     dwarf_formref_die(dwarf_attr(&origin, DW_AT_abstract_origin, &found), &next);
	     i++)
		origin = next;
	return origin;
}

const char *die_symbol(Dwarf_Die *die)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &found)) ?:
		       dwarf_diename(die);
}

static bool is_too_large(const struct elf_file *file)
{
	u64 megabytes = 0;

	for (struct elf_section section = {}; elf_next_section(file, &section);)
		if (strstr(section.name, "debug_"))
			megabytes += section.header.sh_size >> 20;
	return megabytes > DWARF_MEGABYTES_MAX;
}

static void read_dwarf(const struct user_functions *functions, struct debug_info *info)
{
	const struct file_sources sources = { .live = true };
	const struct file_identity identity = { .mapped = { .path = functions->path,
							    .pid = functions->pid } };
	AUTO(elf_file_close) struct elf_file file = {};
	struct elf_section section;

	if (elf_section_named(&functions->file, ".debug_info", &section) ||
	    elf_section_named(&functions->file, ".zdebug_info", &section))
		elf_file_open(&file, fcntl(functions->file.fd, F_DUPFD_CLOEXEC, 0));
	else
		locate_debug_file(&sources, &identity, &functions->file, ".debug_info", &file);
	if (!file.elf)
		return;
	if (is_too_large(&file)) {
		notice("%s has over %d MiB of DWARF, which is not read: inlined calls are missed, "
		       "and parameters have no types",
		       functions->path, DWARF_MEGABYTES_MAX);
		return;
	}
	debug_info_open_whole(info, &file, debug_file_bias(&functions->file, &file),
			      debug_owner_of(&sources, &identity));
	debug_info_tell_of_fault(info);
}

struct subprograms *subprograms_open(const struct user_functions *functions)
{
	struct stat status;

	if (fstat(functions->file.fd, &status))
		return NULL;
	if (!latest || latest->device != status.st_dev || latest->inode != status.st_ino) {
		subprograms_forget();
		latest = NEW(struct subprograms);
		latest->device = status.st_dev;
		latest->inode = status.st_ino;
		read_dwarf(functions, &latest->info);
	}
	return latest->info.dwarf && !latest->info.lacks_supplement ? latest : NULL;
}

void subprograms_forget(void)
{
	if (!latest)
		return;
	table_free(&latest->by_address, free);
	table_free(&latest->searched, NULL);
	debug_info_close(&latest->info);
	free(TAKE(latest));
}

static bool may_hold_code(int tag)
{
	switch (tag) {
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
	case DW_TAG_subprogram:
	case DW_TAG_lexical_block:
	case DW_TAG_inlined_subroutine:
		return true;
	default:
		return false;
	}
}

static void walk(Dwarf_Die *scope, u32 depth, void (*visit)(Dwarf_Die *die, int tag, void *context),
		 void *context)
{
	die_for_each_child(child, scope)
	{
		const int tag = dwarf_tag(&child);

		if (!may_hold_code(tag) || depth >= DEPTH_MAX)
			continue;
		visit(&child, tag, context);
		walk(&child, depth + 1, visit, context);
	}
}

/* A function with a cold part has two ranges, and either may come first. */
static void index_function(Dwarf_Die *die, int tag, void *table)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     tag == DW_TAG_subprogram && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (!table_get(table, start))
			table_put(table, start, xmemdup(die, sizeof(*die)));
}

bool subprogram_at(struct subprograms *subprograms, u64 address, Dwarf_Die *die)
{
	Dwarf_Die *unit = debug_info_unit(&subprograms->info, address);
	const Dwarf_Die *found;

	if (unit && !table_put(&subprograms->searched, (uintptr_t)unit->addr, unit))
		walk(unit, 0, index_function, &subprograms->by_address);
	found = table_get(&subprograms->by_address, address - subprograms->info.bias);
	if (found)
		*die = *found;
	return found;
}

struct inline_search {
	string_list names;
	inlined_copy_list *copies;
	u64 bias;
	struct table verdicts; /* by origin */
};

static char wanted, unwanted; /* their addresses are the verdicts */

/* gcc records no symbol for a member function that is private to its file. */
static bool is_known_by_symbol(Dwarf_Die *function)
{
	return dwarf_hasattr_integrate(function, DW_AT_linkage_name) ||
	       !dwarf_hasattr(function, DW_AT_specification);
}

/* With _FORTIFY_SOURCE, read() is an artificial inline function that calls the real one. */
static bool is_wanted(Dwarf_Die *function, const string_list *names)
{
	const char *symbol = die_symbol(function), *plain = dwarf_diename(function);

	if (!symbol || !plain || !is_known_by_symbol(function) ||
	    (!starts_with(symbol, "_Z") && die_flag(function, DW_AT_artificial)))
		return false;
	vec_for_each(name, names) {
		AUTO_FREE char *source = NULL;

		if (!strcmp(*name, symbol))
			return true;
		if (strstr(*name, plain))
			source = user_function_source_name(symbol, strchr(*name, '('));
		if (source && !strcmp(*name, source))
			return true;
	}
	return false;
}

/*
 * gcc splits the tail off a function as a .part, and may inline it again. That looks like a call
 * from the function's own declaration.
 */
static bool is_split_off_part(Dwarf_Die *copy)
{
	const u64 line = die_number(copy, DW_AT_call_line);
	const u64 column = die_number(copy, DW_AT_call_column);

	return !line || (column && line == die_number(copy, DW_AT_decl_line) &&
			 column == die_number(copy, DW_AT_decl_column));
}

static void visit_copy(Dwarf_Die *die, int tag, void *context)
{
	struct inline_search *search = context;
	struct inlined_copy copy = { .die = *die };
	Dwarf_Addr base, start, end, entry;
	Dwarf_Die origin;
	void *verdict;

	if (tag != DW_TAG_inlined_subroutine)
		return;
	origin = die_origin(die);
	verdict = table_get(&search->verdicts, (uintptr_t)origin.addr);
	if (!verdict) {
		verdict = is_wanted(&origin, &search->names) ? &wanted : &unwanted;
		table_put(&search->verdicts, (uintptr_t)origin.addr, verdict);
	}
	if (verdict != &wanted || is_split_off_part(die) ||
	    dwarf_ranges(die, 0, &base, &start, &end) <= 0)
		return;
	copy.somewhere = start + search->bias;
	if (!dwarf_entrypc(die, &entry))
		copy.entry = entry + search->bias;
	vec_push(search->copies, copy);
}

void subprograms_find_inlined(struct subprograms *subprograms, const user_function_refs *functions,
			      const char *name, inlined_copy_list *copies)
{
	struct inline_search search = { .copies = copies, .bias = subprograms->info.bias };
	Dwarf_CU *unit = NULL;
	Dwarf_Die die, *whole;

	/* `name` may be an alias unknown to DWARF, and each unit has its own declaration. */
	vec_push(&search.names, name);
	vec_for_each(function, functions) {
		if (!subprogram_at(subprograms, (*function)->address, &die))
			continue;
		table_put(&search.verdicts, (uintptr_t)die_origin(&die).addr, &wanted);
		if (die_symbol(&die) && die_flag(&die, DW_AT_external))
			vec_push(&search.names, die_symbol(&die));
	}
	while (!dwarf_get_units(subprograms->info.dwarf, unit, &unit, NULL, NULL, &die, NULL))
		if (die.addr && (whole = debug_info_whole_unit(&subprograms->info, &die)))
			walk(whole, 0, visit_copy, &search);
	table_free(&search.verdicts, NULL);
	vec_free(&search.names);
}
