/* What we parse ourselves in the programs that are traced. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/usdt/operand.h"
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
