/*
 * libdw would open whatever path a skeleton holds, even a FIFO, and only in our own namespace; and
 * it reads packages only from 0.191 on. So we find the unit, and give libdw a skeleton of our own
 * that points at a copy in memory.
 */
#include "symbols/debug/split.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "base/containers/out.h"
#include "base/guard.h"
#include "symbols/dwarf/image.h"

struct split_unit {
	struct elf_file stand_in;
	Dwarf *dwarf;
	Dwarf_Die die; /* its address is NULL if the unit was not found */
};

struct unit_search {
	struct split_units *units;
	struct split_unit *unit;
	const struct elf_file *file;
	Dwarf_Die *skeleton;
	Dwarf_Half version;
	u8 address_size;
	uint64_t id;
};

static const char *text_of(Dwarf_Die *die, u32 name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

const char *split_unit_name(Dwarf_Die *unit)
{
	return text_of(unit, DW_AT_dwo_name) ?: text_of(unit, DW_AT_GNU_dwo_name);
}

struct skeleton {
	struct out info, abbrev;
};

static void skeleton_free(struct skeleton *skeleton)
{
	out_free(&skeleton->info);
	out_free(&skeleton->abbrev);
}

static void add_attribute(struct skeleton *skeleton, u16 name, u8 form, const void *value,
			  size_t size)
{
	const u8 entry[] = { name % 128 + 128, name / 128, form };

	out_object(&skeleton->abbrev, entry);
	out_bytes(&skeleton->info, value, size);
}

static void copy_offset(struct skeleton *skeleton, Dwarf_Die *from, u16 name)
{
	Dwarf_Attribute attribute;

	if (dwarf_attr(from, name, &attribute) && attribute.form == DW_FORM_sec_offset)
		add_attribute(skeleton, name, DW_FORM_sec_offset, attribute.valp, sizeof(u32));
}

static void write_skeleton(struct skeleton *skeleton, const struct unit_search *search,
			   const char *path)
{
	const bool is_gnu = search->version < 5;
	/* Each is a length, the version, and then the rest in the order of that version. */
	const u8 gnu_head[] = { 0, 0, 0, 0, 4, 0, 0, 0, 0, 0, search->address_size };
	const u8 head[] = { 0, 0, 0, 0, 5, 0, DW_UT_skeleton, search->address_size, 0, 0, 0, 0 };
	const u8 abbreviation[] = { 1, is_gnu ? DW_TAG_compile_unit : DW_TAG_skeleton_unit,
				    DW_CHILDREN_no };
	Dwarf_Addr base = 0;
	u32 length;

	if (is_gnu) {
		out_object(&skeleton->info, gnu_head);
	} else {
		out_object(&skeleton->info, head);
		out_object(&skeleton->info, search->id);
	}
	out_object(&skeleton->abbrev, abbreviation);
	out_char(&skeleton->info, 1);
	add_attribute(skeleton, is_gnu ? DW_AT_GNU_dwo_name : DW_AT_dwo_name, DW_FORM_string, path,
		      strlen(path) + 1);
	if (is_gnu)
		add_attribute(skeleton, DW_AT_GNU_dwo_id, DW_FORM_data8, &search->id, sizeof(u64));
	dwarf_lowpc(search->skeleton, &base);
	add_attribute(skeleton, DW_AT_low_pc, DW_FORM_addr, &base, search->address_size);
	copy_offset(skeleton, search->skeleton, DW_AT_addr_base);
	copy_offset(skeleton, search->skeleton, DW_AT_GNU_addr_base);
	copy_offset(skeleton, search->skeleton, DW_AT_GNU_ranges_base);
	out_repeat(&skeleton->abbrev, 0, 3);
	length = skeleton->info.size - sizeof(length);
	memcpy(skeleton->info.data, &length, sizeof(length));
}

static bool open_stand_in(const struct unit_search *search, const char *path)
{
	AUTO(skeleton_free) struct skeleton skeleton = {};
	struct elf_file *stand_in = &search->unit->stand_in;
	/* The unit's addresses are in the binary's sections. These two will point at them. */
	struct image_section sections[4] = { { ".debug_addr", "", 1, 0 },
					     { ".debug_ranges", "", 1, 0 } };
	struct elf_section shared;

	write_skeleton(&skeleton, search, path);
	sections[2] =
		(struct image_section){ ".debug_info", skeleton.info.data, skeleton.info.size, 0 };
	sections[3] = (struct image_section){ ".debug_abbrev", skeleton.abbrev.data,
					      skeleton.abbrev.size, 0 };
	if (!elf_file_open(stand_in, elf_image_of_sections(search->file->header.e_machine, sections,
							   ARRAY_SIZE(sections))))
		return false;
	for (size_t i = 0; i < 2 && elf_section_named(stand_in, sections[i].name, &shared); i++)
		debug_section_replace(
			&shared,
			debug_section_bytes(search->file, shared.name + strlen(".debug_")));
	search->unit->dwarf = dwarf_begin_elf(stand_in->elf, DWARF_C_READ, NULL);
	elf_file_detach(stand_in);
	return search->unit->dwarf;
}

static void close_unit(struct split_unit *unit)
{
	dwarf_end(unit->dwarf);
	elf_file_close(&unit->stand_in);
	*unit = (struct split_unit){};
}

/* libdw checks the unit's id. */
static bool link_unit(const struct unit_search *search, const struct split_file *split)
{
	AUTO_CLOSE int fd = split_file_unit(split, search->id);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct split_unit *unit = search->unit;
	Dwarf_CU *first;

	if (fd >= 0 && open_stand_in(search, path) &&
	    !dwarf_get_units(unit->dwarf, NULL, &first, NULL, NULL, NULL, &unit->die) &&
	    unit->die.addr)
		return true;
	close_unit(unit);
	return false;
}

static bool accept_package(struct elf_file *file, void *context)
{
	const struct unit_search *search = context;
	struct split_file *package = &search->units->package;

	if (split_file_open(package, file) && split_file_packages(package, search->id))
		return true;
	split_file_close(package);
	return false;
}

static bool accept_unit(struct elf_file *file, void *context)
{
	AUTO(split_file_close) struct split_file split = {};

	return split_file_open(&split, file) && link_unit(context, &split);
}

static void find_unit(struct unit_search *search, const struct debug_owner *owner)
{
	struct split_units *units = search->units;

	if (!units->has_sought_package)
		locate_package(owner, accept_package, search);
	units->has_sought_package = true;
	if (!units->package.file.elf || !split_file_packages(&units->package, search->id) ||
	    !link_unit(search, &units->package))
		locate_split_unit(owner, text_of(search->skeleton, DW_AT_comp_dir) ?: "",
				  split_unit_name(search->skeleton), accept_unit, search);
}

Dwarf_Die *split_unit_of(struct split_units *units, const struct debug_owner *owner,
			 const struct elf_file *file, Dwarf_Die *skeleton)
{
	struct unit_search search = { units,
				      table_get(&units->by_skeleton, (uintptr_t)skeleton->addr),
				      file, .skeleton = skeleton };
	u8 offset_size;

	if (!search.unit) {
		search.unit = NEW(struct split_unit);
		table_put(&units->by_skeleton, (uintptr_t)skeleton->addr, search.unit);
		if (!dwarf_cu_info(skeleton->cu, &search.version, NULL, NULL, NULL, &search.id,
				   &search.address_size, &offset_size) &&
		    offset_size == sizeof(u32) && search.address_size <= sizeof(Dwarf_Addr))
			find_unit(&search, owner);
	}
	return search.unit->die.addr ? &search.unit->die : NULL;
}

static void free_unit(void *unit)
{
	close_unit(unit);
	free(unit);
}

void split_units_free(struct split_units *units)
{
	table_free(&units->by_skeleton, free_unit);
	split_file_close(&units->package);
}
