#include "script/explain/line_table.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/containers/vec.h"
#include "script/compile/headers.h"

#define MAX_INLINE_DEPTH 64

struct row {
	const char *section;
	u32 offset; /* in bytes */
	struct script_line line;
};

struct line_table {
	char *image; /* a copy, since libelf may write to it */
	Elf *elf;
	Dwarf *dwarf;
	VEC(struct row) rows; /* by offset within each section */
};

static const char *section_name(Elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;
	size_t names;

	if (!gelf_getshdr(section, &header) || elf_getshdrstrndx(elf, &names))
		return "";
	return elf_strptr(elf, names, header.sh_name) ?: "";
}

static Elf_Scn *find_section(Elf *elf, const char *name)
{
	Elf_Scn *section = NULL;

	while ((section = elf_nextscn(elf, section)))
		if (!strcmp(section_name(elf, section), name))
			break;
	return section;
}

static const char *plain_path(const char *path)
{
	while (!strncmp(path, "./", 2))
		path += 2;
	return path;
}

static bool is_tools(const char *file)
{
	return !strncmp(file, HEADER_ROOT, strlen(HEADER_ROOT));
}

static const char *string_at(const struct btf *btf, u32 offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

/* The layout is that of .BTF.ext in the kernel's Documentation/bpf/btf.rst. */
static void read_rows(struct line_table *table, const struct btf *btf, const Elf_Data *data)
{
	struct cursor whole = cursor_over(data->d_buf, data->d_size), lines;
	u32 header[6], record_size;

	cursor_copy(&whole, header, sizeof(header));
	cursor_take(&whole, (u64)header[1] + header[4] - sizeof(header));
	lines = cursor_over(whole.at, MIN(header[5], cursor_left(&whole)));
	record_size = cursor_u32(&lines);
	while (cursor_left(&lines) && record_size >= sizeof(struct bpf_line_info)) {
		const char *section = string_at(btf, cursor_u32(&lines));

		for (u32 left = cursor_u32(&lines); left && !lines.failed; left--) {
			struct row row = { .section = section };
			struct bpf_line_info info;

			cursor_copy(&lines, &info, sizeof(info));
			cursor_take(&lines, record_size - sizeof(info));
			row.offset = info.insn_off;
			row.line.file = plain_path(string_at(btf, info.file_name_off));
			row.line.text = string_at(btf, info.line_off);
			row.line.text += strspn(row.line.text, " \t");
			row.line.number = BPF_LINE_INFO_LINE_NUM(info.line_col);
			if (row.line.number)
				vec_push(&table->rows, row);
		}
	}
}

struct line_table *line_table_open(const struct bpf_object *object, const struct out *image)
{
	const struct btf *btf = bpf_object__btf(object);
	struct line_table *table = NEW(struct line_table);
	const Elf_Data *data;

	elf_version(EV_CURRENT);
	table->image = xmemdup(image->data, image->size);
	table->elf = elf_memory(table->image, image->size);
	data = elf_getdata(find_section(table->elf, ".BTF.ext"), NULL);
	if (!btf || !data || !data->d_buf) {
		line_table_close(table);
		return NULL;
	}
	read_rows(table, btf, data);
	table->dwarf = dwarf_begin_elf(table->elf, DWARF_C_READ, NULL);
	return table;
}

static bool find_function(Elf *elf, const char *name, GElf_Sym *symbol)
{
	Elf_Scn *section = find_section(elf, ".symtab");
	Elf_Data *symbols = elf_getdata(section, NULL);
	GElf_Shdr header;

	for (int i = 0; gelf_getshdr(section, &header) && gelf_getsym(symbols, i, symbol); i++)
		if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC &&
		    !strcmp(elf_strptr(elf, header.sh_link, symbol->st_name) ?: "", name))
			return true;
	return false;
}

/* Moves `scope` to its child that holds the offset, and has the name if one is given. */
static bool enter_child(Dwarf_Die *scope, const char *name, u64 offset)
{
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if ((!name || !strcmp(dwarf_diename(&child) ?: "", name)) &&
		    dwarf_haspc(&child, offset) == 1) {
			*scope = child;
			return true;
		}
	}
	return false;
}

static u64 number_of(Dwarf_Die *scope, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(scope, name, &attribute), &number) ? 0 : number;
}

/* BPF relocations keep their addends in place, so DWARF addresses read as section offsets. */
static bool find_call(Dwarf *dwarf, const char *function, u64 offset, struct script_line *line)
{
	Dwarf_Files *files;
	Dwarf_Die scope;
	Dwarf_CU *unit;
	bool found = false;

	if (dwarf_get_units(dwarf, NULL, &unit, NULL, NULL, &scope, NULL) ||
	    dwarf_getsrcfiles(&scope, &files, NULL) || !enter_child(&scope, function, offset))
		return false;
	for (int depth = 0; depth < MAX_INLINE_DEPTH && enter_child(&scope, NULL, offset);
	     depth++) {
		const char *file =
			dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), NULL, NULL);
		const u32 number = number_of(&scope, DW_AT_call_line);

		if (file && number && !is_tools(file)) {
			*line = (struct script_line){ plain_path(file), "", number };
			found = true;
		}
	}
	return found;
}

bool line_table_at(struct line_table *table, const char *function, u32 instruction,
		   struct script_line *line)
{
	const u64 distance = (u64)instruction * sizeof(struct bpf_insn);
	const struct row *nearest = NULL;
	const char *section;
	GElf_Sym symbol;

	if (!find_function(table->elf, function, &symbol) || distance >= symbol.st_size)
		return false;
	section = section_name(table->elf, elf_getscn(table->elf, symbol.st_shndx));
	vec_for_each(row, &table->rows)
		if (row->offset <= symbol.st_value + distance && !strcmp(row->section, section))
			nearest = row;
	if (nearest && !is_tools(nearest->line.file)) {
		*line = nearest->line;
		return true;
	}
	if (!table->dwarf || !find_call(table->dwarf, function, symbol.st_value + distance, line))
		return false;
	vec_for_each(row, &table->rows)
		if (row->line.number == line->number && !strcmp(row->line.file, line->file))
			line->text = row->line.text;
	return true;
}

bool line_table_find(const struct line_table *table, const char *text, u32 number,
		     struct script_line *line)
{
	vec_for_each(row, &table->rows) {
		if (!is_tools(row->line.file) && !strcmp(row->line.text, text) &&
		    (!number || row->line.number == number)) {
			*line = row->line;
			return true;
		}
	}
	return false;
}

void line_table_close(struct line_table *table)
{
	if (!table)
		return;
	dwarf_end(table->dwarf);
	elf_end(table->elf);
	vec_free(&table->rows);
	free(table->image);
	free(table);
}
