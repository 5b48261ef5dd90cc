/* What we parse ourselves in the programs that are traced. */
#include <stdlib.h>

#include "base/guard.h"
#include "symbols/go/pclntab.h"
#include "targets.h"

void fuzz_go_table(struct cursor input)
{
	AUTO(symbol_table_free) struct symbol_table symbols = {};
	AUTO(elf_file_close) struct elf_file file = {};

	if (!elf_file_open(&file, elf_image_fd(input.at, cursor_left(&input))))
		return;
	go_add_symbols(&symbols, &file);
	vec_for_each(symbol, &symbols.symbols)
		if (!*symbol_name(&symbols, symbol))
			abort();
}
