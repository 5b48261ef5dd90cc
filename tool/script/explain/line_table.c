#include "script/explain/line_table.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/alloc.h"
#include "base/containers/vec.h"
#include "base/text/text.h"
#include "script/btf/ext.h"
#include "script/compile/headers.h"

#define MAX_INLINE_DEPTH 64

struct row {
	const char *section;
	u32 offset; /* in bytes */
	struct script_line line;
};

struct line_table {
	struct elf_file file;
	const struct btf *btf;
	Dwarf *dwarf;
	VEC(struct row) rows; /* by offset within each section */
};

static const char *plain_path(const char *path)
{
	while (starts_with(path, "./"))
		path += 2;
	return path;
}

static bool is_our_header(const char *file)
{
	return starts_with(file, HEADER_ROOT);
}

static const char *string_at(const struct btf *btf, u32 offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

static bool add_row(struct ext_record record, void *context)
{
	struct line_table *table = context;
	struct row row = { .section = string_at(table->btf, record.section_name) };
	struct bpf_line_info info;

	cursor_copy(&record.bytes, &info, sizeof(info));
	row.offset = info.insn_off;
	row.line.file = plain_path(string_at(table->btf, info.file_name_off));
	row.line.text = string_at(table->btf, info.line_off);
	row.line.text += strspn(row.line.text, " \t");
	row.line.number = BPF_LINE_INFO_LINE_NUM(info.line_col);
	if (row.line.number)
		vec_push(&table->rows, row);
	return true;
}

struct line_table *line_table_open(const struct bpf_object *object, const struct out *image)
{
	struct line_table *table = NEW(struct line_table);

	table->btf = bpf_object__btf(object);
	if (!elf_file_open(&table->file, elf_image_fd(image->data, image->size)) || !table->btf ||
	    !ext_each_record(&table->file, EXT_LINES, add_row, table)) {
		line_table_close(table);
		return NULL;
	}
	table->dwarf = dwarf_begin_elf(table->file.elf, DWARF_C_READ, NULL);
	return table;
}

static bool find_function(const struct elf_file *file, const char *name, GElf_Sym *symbol)
{
	struct elf_section table;

	if (!elf_section_of_type(file, SHT_SYMTAB, &table))
		return false;
	for (int i = 0; gelf_getsym(elf_section_data(&table), i, symbol); i++)
		if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC &&
		    !strcmp(elf_strptr(file->elf, table.header.sh_link, symbol->st_name) ?: "",
			    name))
			return true;
	return false;
}

/*
 * Descends to the child of `scope` that contains the offset and, unless `name` is NULL, has that
 * name.
 */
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

		if (file && number && !is_our_header(file)) {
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
	struct elf_section section;
	GElf_Sym symbol;

	if (!find_function(&table->file, function, &symbol) || distance >= symbol.st_size ||
	    !elf_section_at(&table->file, symbol.st_shndx, &section))
		return false;
	vec_for_each(row, &table->rows)
		if (row->offset <= symbol.st_value + distance &&
		    !strcmp(row->section, section.name))
			nearest = row;
	if (nearest && !is_our_header(nearest->line.file)) {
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
		if (!is_our_header(row->line.file) && !strcmp(row->line.text, text) &&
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
	elf_file_close(&table->file);
	vec_free(&table->rows);
	free(table);
}
