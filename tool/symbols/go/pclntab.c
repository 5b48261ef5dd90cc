#include "symbols/go/pclntab.h"

#include "base/containers/cursor.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_TOP_FRAME 0x1
#define FLAG_ASSEMBLY 0x4

/* Words of runtime.moduledata, which starts with a pointer to the table. */
#define MODULE_NAMES_WORD 1
#define MODULE_TEXT_WORD 22

/* Bounds on the work that a forged file can cause. */
#define CANDIDATES_MAX 16
#define NAME_SIZE_MAX (64 << 10)
#define NAMES_SIZE_MAX (256 << 20)

/* runtime.pcHeader. The places of its parts count from its start. */
struct pclntab {
	struct cursor bytes; /* up to the end of its section */
	u64 address;
	u32 magic;
	u8 quantum, word_size;
	u64 count, text, names, pc_values, functions;
};

bool elf_is_go(const struct elf_file *file)
{
	for (struct elf_section section = {}; elf_next_section(file, &section);)
		if (!strcmp(section.name, ".note.go.buildid") ||
		    !strcmp(section.name, ".go.buildinfo") || strstr(section.name, ".gopclntab"))
			return true;
	return false;
}

static u64 take_word(struct cursor *cursor, u8 size)
{
	return size == sizeof(u64) ? cursor_u64(cursor) : cursor_u32(cursor);
}

static u32 take_varint(struct cursor *cursor)
{
	u32 value = 0;

	for (u32 shift = 0; shift < 32; shift += 7) {
		const u8 byte = cursor_u8(cursor);

		value |= (u32)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

static struct cursor part_at(const struct pclntab *table, u64 part, u64 offset)
{
	struct cursor cursor = table->bytes;

	cursor_take(&cursor, part);
	cursor_take(&cursor, offset);
	return cursor;
}

static bool read_header(struct cursor bytes, u64 address, struct pclntab *table)
{
	*table = (struct pclntab){ .bytes = bytes, .address = address };
	table->magic = cursor_u32(&bytes);
	if ((table->magic != MAGIC_1_18 && table->magic != MAGIC_1_20) || cursor_u16(&bytes))
		return false;
	table->quantum = cursor_u8(&bytes);
	table->word_size = cursor_u8(&bytes);
	if (table->word_size != sizeof(u32) && table->word_size != sizeof(u64))
		return false;
	table->count = take_word(&bytes, table->word_size);
	take_word(&bytes, table->word_size); /* the number of files */
	table->text = take_word(&bytes, table->word_size);
	table->names = take_word(&bytes, table->word_size);
	cursor_take_array(&bytes, 2, table->word_size); /* units and files */
	table->pc_values = take_word(&bytes, table->word_size);
	table->functions = take_word(&bytes, table->word_size);
	return !bytes.failed && table->count && table->count <= SYMBOLS_MAX &&
	       table->names < table->pc_values && table->pc_values < table->functions &&
	       table->functions < cursor_left(&table->bytes);
}

static struct cursor section_bytes(const struct elf_section *section)
{
	const Elf_Data *data = elf_section_data(section);

	return data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){};
}

/* In a PIE, lld leaves pointers as 0 in the file, and their values in the relocations. */
static u64 text_from_relocations(const struct elf_section *section, const struct pclntab *table)
{
	Elf_Data *data = elf_section_data(section);
	u64 module = 0, names = 0;
	GElf_Rela entry;

	/* The relative ones are sorted by address. */
	for (int i = 0; data && gelf_getrela(data, i, &entry); i++) {
		const u64 value = entry.r_addend;

		if (value == table->address && !names)
			module = entry.r_offset;
		else if (entry.r_offset == module + (u64)MODULE_NAMES_WORD * table->word_size &&
			 value == table->address + table->names)
			names = value;
		else if (names &&
			 entry.r_offset == module + (u64)MODULE_TEXT_WORD * table->word_size)
			return value;
	}
	return 0;
}

static u64 text_from_data(const struct elf_section *section, const struct pclntab *table)
{
	for (struct cursor data = section_bytes(section); cursor_left(&data);) {
		struct cursor module;

		if (take_word(&data, table->word_size) != table->address)
			continue;
		module = data;
		if (take_word(&module, table->word_size) != table->address + table->names)
			continue;
		cursor_take_array(&module, MODULE_TEXT_WORD - MODULE_NAMES_WORD - 1,
				  table->word_size);
		return take_word(&module, table->word_size);
	}
	return 0;
}

/*
 * Functions are placed from runtime.text, which under cgo is not the start of .text. Since Go 1.26
 * only runtime.moduledata has that address.
 */
static bool find_text(const struct elf_file *file, struct pclntab *table)
{
	for (struct elf_section section = {}; !table->text && elf_next_section(file, &section);) {
		if (section.header.sh_type == SHT_RELA)
			table->text = text_from_relocations(&section, table);
		else if (section.header.sh_type == SHT_PROGBITS &&
			 section.header.sh_flags & SHF_WRITE)
			table->text = text_from_data(&section, table);
	}
	return table->text;
}

static bool find_table(const struct elf_file *file, struct pclntab *table)
{
	struct elf_section section = {};
	struct cursor bytes;

	while (elf_next_section(file, &section))
		if (strstr(section.name, ".gopclntab"))
			return read_header(section_bytes(&section), section.header.sh_addr,
					   table) &&
			       find_text(file, table);

	/* A C linker merges the table of a PIE into this section. */
	if (!elf_section_named(file, ".data.rel.ro", &section))
		return false;
	bytes = section_bytes(&section);
	for (u32 tried = 0; cursor_left(&bytes) && tried < CANDIDATES_MAX; cursor_u32(&bytes)) {
		const u64 at = section.header.sh_size - cursor_left(&bytes);

		if (!read_header(bytes, section.header.sh_addr + at, table))
			continue;
		if (find_text(file, table))
			return true;
		tried++;
	}
	return false;
}

/*
 * Returns the size of the code. The next function starts after padding, but the table of stack
 * sizes ends with the code. Each step is a zigzag-encoded change of that size, and a length.
 */
static u64 read_stack_sizes(const struct pclntab *table, u32 stack_sizes, u64 address, u64 room,
			    u8 flags, go_frame_list *frames, u64 *budget)
{
	struct cursor steps = part_at(table, table->pc_values, stack_sizes);
	u32 change, frame = -1;
	u64 size = 0;

	while (size < room && *budget && (change = take_varint(&steps))) {
		const u64 start = size, length = (u64)take_varint(&steps) * table->quantum;

		frame += change & 1 ? ~(change >> 1) : change >> 1;
		size = MIN(start + length, room);
		if (frames && frames->count < SYMBOLS_MAX)
			vec_push(frames, (struct go_frame){ address + start, size - start, frame,
							    !!(flags & FLAG_ASSEMBLY),
							    !!(flags & FLAG_TOP_FRAME) });
		--*budget;
	}
	return size ?: room;
}

static const char *name_at(const struct pclntab *table, u32 offset, u64 *budget)
{
	const struct cursor name = part_at(table, table->names, offset);
	const size_t room = MIN(MIN(cursor_left(&name), NAME_SIZE_MAX), *budget);
	const size_t length = room ? strnlen((const char *)name.at, room) : 0;

	*budget -= length;
	return length && length < room ? (const char *)name.at : NULL;
}

static void read_functions(const struct elf_file *file, go_function_list *functions,
			   go_frame_list *frames)
{
	u64 name_budget = NAMES_SIZE_MAX, step_budget = NAMES_SIZE_MAX;
	struct pclntab table;
	struct cursor index;
	u32 start, end;

	if (!elf_is_go(file) || !find_table(file, &table))
		return;
	index = part_at(&table, table.functions, 0);
	start = cursor_u32(&index);
	for (u64 i = 0; i < table.count; i++, start = end) {
		struct cursor entry = part_at(&table, table.functions, cursor_u32(&index));
		struct go_function function = { .address = table.text + start };
		u32 stack_sizes;
		u8 flags;

		end = cursor_u32(&index);
		if (index.failed || end < start || cursor_u32(&entry) != start)
			return;
		/* The rest of runtime._func. */
		function.name = name_at(&table, cursor_u32(&entry), &name_budget);
		cursor_take_array(&entry, 2, sizeof(u32));
		stack_sizes = cursor_u32(&entry);
		cursor_take_array(&entry, table.magic == MAGIC_1_18 ? 4 : 5, sizeof(u32));
		cursor_u8(&entry);
		flags = cursor_u8(&entry);
		function.is_assembly = flags & FLAG_ASSEMBLY;
		/* Markers, and C code that Go's own linker took in, have no stack sizes. */
		if (entry.failed || !function.name || !stack_sizes)
			continue;
		function.size = read_stack_sizes(&table, stack_sizes, function.address, end - start,
						 flags, frames, &step_budget);
		vec_push(functions, function);
	}
}

void go_functions_read(const struct elf_file *file, go_function_list *functions)
{
	read_functions(file, functions, NULL);
}

void go_frames_read(const struct elf_file *file, go_frame_list *frames)
{
	go_function_list functions = {};

	read_functions(file, &functions, frames);
	vec_free(&functions);
}

static int compare_with_frame(const void *key, const void *item)
{
	const u64 address = *(const u64 *)key;
	const struct go_frame *frame = item;

	return address < frame->start ? -1 : address - frame->start >= frame->length;
}

const struct go_frame *go_frames_find(const go_frame_list *frames, u64 address)
{
	return frames->count ? bsearch(&address, frames->items, frames->count,
				       sizeof(*frames->items), compare_with_frame) :
			       NULL;
}

void go_add_symbols(struct symbol_table *table, const struct elf_file *file)
{
	go_function_list functions = {};

	go_functions_read(file, &functions);
	vec_for_each(function, &functions) {
		const u32 name =
			symbol_table_add_names(table, function->name, strlen(function->name));

		symbol_table_add(table, (struct symbol){
						.start = function->address,
						.end = function->address + function->size,
						.name = name,
						.binding = STB_GLOBAL,
						.is_plain = true,
					});
	}
	if (functions.count)
		symbol_table_settle(table);
	vec_free(&functions);
}
