#include "symbols/debug_info.h"

#include "base/guard.h"

#define UNIT_RANGES_MAX (16 << 20)

struct unit_range {
	u64 start, end;
	Dwarf_Die unit;
};

void debug_info_open(struct debug_info *info, struct elf_file *file, u64 bias)
{
	*info = (struct debug_info){ .file = *file, .bias = bias };
	file->elf = NULL;
	if (elf_sections_fit(&info->file, "debug"))
		info->dwarf = dwarf_begin_elf(info->file.elf, DWARF_C_READ, NULL);
	elf_file_detach(&info->file);
	/* Left alone, libdw would open whatever path .gnu_debugaltlink holds, even a FIFO. */
	if (info->dwarf)
		dwarf_setalt(info->dwarf, info->dwarf);
}

void debug_info_close(struct debug_info *info)
{
	vec_free(&info->units);
	dwarf_end(TAKE(info->dwarf));
	elf_file_close(&info->file);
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

const char *debug_info_line(struct debug_info *info, u64 address, u32 *line)
{
	struct unit_range *range;
	Dwarf_Line *row;
	int number;

	if (info->dwarf && !info->has_units)
		index_units(info);
	if (!info->units.count)
		return NULL;
	address -= info->bias;
	range = bsearch(&address, info->units.items, info->units.count, sizeof(*range), by_holding);
	row = range ? dwarf_getsrc_die(&range->unit, address) : NULL;
	if (!row || dwarf_lineno(row, &number))
		return NULL;
	*line = number;
	return dwarf_linesrc(row, NULL, NULL);
}
