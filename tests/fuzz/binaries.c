/* What we parse ourselves in the programs that are traced. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/usdt/operand.h"
#include "symbols/cfi/cfi.h"
#include "symbols/go/pclntab.h"
#include "symbols/jit/code.h"
#include "targets.h"

void fuzz_go_table(struct cursor input)
{
	AUTO(symbol_table_free) struct symbol_table symbols = {};
	AUTO(elf_file_close) struct elf_file file = {};
	go_function_list functions = {};
	go_frame_list frames = {};

	if (!elf_file_open(&file, elf_image_fd(input.at, cursor_left(&input))))
		return;
	go_frames_read(&file, &frames);
	go_functions_read(&file, &functions);
	vec_for_each(function, &functions)
		go_frames_find(&frames, function->address + strlen(function->name));
	vec_free(&functions);
	vec_free(&frames);
	go_add_symbols(&symbols, &file);
	vec_for_each(symbol, &symbols.symbols)
		if (!*symbol_name(&symbols, symbol))
			abort();
}

/* A byte of flags, the addresses of the header and the section, the header's size, then both. */
void fuzz_unwind_rules(struct cursor input)
{
	const u8 flags = cursor_u8(&input);
	struct cfi_section header = { .is_32_bit = flags & 1, .address = cursor_u32(&input) };
	AUTO(cfi_free) struct cfi cfi = {};
	AUTO_FREE u8 *header_copy = NULL;
	struct cfi_entry entry;

	cfi.section = (struct cfi_section){ .address = cursor_u32(&input),
					    .is_32_bit = flags & 1,
					    .is_debug_frame = flags & 2 };
	header.size = cursor_u8(&input);
	header.data = cursor_take(&input, header.size);
	if (!cursor_left(&input))
		return;
	/* Apart, so that a read past either is seen. */
	header_copy = xmemdup(header.data, header.size);
	header.data = header_copy;
	cfi.section.size = cursor_left(&input);
	cfi.section.data = xmemdup(input.at, cfi.section.size);
	cfi_index_make(&cfi.index, &cfi.section, &header);
	vec_for_each(place, &cfi.index)
		unwind_anything(cfi_rule_at(&cfi, place->start));
	for (u64 offset = 0; cfi_next_entry(&cfi.section, &offset, &entry);) {
		unwind_anything(cfi_rule_at(&cfi, entry.start + (entry.end - entry.start) / 2));
		unwind_anything(cfi_rule_at(&cfi, entry.end - 1));
	}
}

static bool resolve_anything(const struct operand_site *site, const char *symbol,
			     enum symbol_use use, u64 *value)
{
	*value = site->address * use + strlen(symbol);
	return *symbol != '.';
}

void fuzz_usdt_operands(struct cursor input)
{
	static const u16 machines[] = { EM_X86_64, EM_386, EM_AARCH64 };
	AUTO_FREE char *text = input_text(input);
	struct usdt_argument arguments[USDT_ARGUMENTS_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		const struct operand_site site = { machines[i], 0x1000, true, resolve_anything,
						   NULL };

		for (u32 n = usdt_arguments_parse(text, &site, arguments); n--;) {
			const struct location *location = &arguments[n].location;

			if (!location->kind == !arguments[n].obstacle ||
			    location->size > sizeof(u64) || location->base > ARM64_PC ||
			    location->index > ARM64_PC)
				abort();
		}
	}
}

void fuzz_jit_dump(struct cursor input)
{
	AUTO(jit_code_free) struct jit_code code = {};
	u32 tried = 0;

	jit_dump_parse(&code.dump, input);
	range_map_for_each(range, &code.dump.code) {
		if (++tried > 16)
			break;
		jit_code_rule(&code, code.dump.latest / 2, range->start);
		unwind_anything(jit_code_rule(&code, code.dump.latest,
					      range->start + (range->end - range->start) / 2));
	}
}
