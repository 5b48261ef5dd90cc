/* A cache entry holds _text, _stext and _etext, then the dsos, the names and the symbols. */
#include "symbols/kernel/cache.h"

#include "base/files/cache_store.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "symbols/elf/build_id.h"
#include "symbols/frame.h"
#include "symbols/kernel/kallsyms.h"

/* To be changed with the layout, or with the choice of symbols. */
#define FORMAT "kernel symbols 2"

/* Per-CPU variables may come first, with offsets for addresses. */
#define LINES_BEFORE_TEXT_MAX 4096

struct wire_symbol {
	u64 start;
	u32 size;
	u16 module;
	u16 name_size; /* with its NUL; the names are in the same order */
};

struct search {
	u64 address;
	u32 lines;
};

static bool find_first_address(const struct kallsyms_entry *entry, void *context)
{
	struct search *search = context;

	search->address = entry->address;
	return !is_kernel_address(entry->address) && ++search->lines < LINES_BEFORE_TEXT_MAX;
}

/* A module that is rebuilt and reloaded may well get the same address and size. */
static void add_module(const struct kernel_module *module, void *key)
{
	const struct build_id id = build_id_of_module(module->name);

	out_printf(key, "%s %llx %llu ", module->name, module->address, module->size);
	out_object(key, id.size);
	out_bytes(key, id.bytes, id.size);
}

bool kernel_cache_key(struct out *key)
{
	AUTO_FREE char *boot = read_setting("/proc/sys/kernel/random/boot_id");
	struct search first = {};

	/* Checked on each use, so that the cache never reveals what kptr_restrict now hides. */
	if (!boot || kallsyms_each(find_first_address, &first) || !is_kernel_address(first.address))
		return false;
	out_printf(key, FORMAT " %s %llx ", boot, first.address);
	kernel_each_module(add_module, key);
	return true;
}

static bool unpack(struct cursor value, struct kernel_symbols *symbols)
{
	const u64 text = cursor_u64(&value), stext = cursor_u64(&value);
	const u64 etext = cursor_u64(&value);
	struct cursor dsos = cache_take_part(&value);
	const struct cursor names = cache_take_part(&value);
	struct cursor list = cache_take_part(&value);
	size_t name = 0;

	if (value.failed || !cursor_left(&names))
		return false;
	while (cursor_left(&dsos))
		intern_string(&symbols->dsos, cursor_string(&dsos));
	symbol_table_add_names(&symbols->table, (const char *)names.at, cursor_left(&names));
	vec_reserve(&symbols->table.symbols, cursor_left(&list) / sizeof(struct wire_symbol));
	for (struct wire_symbol wire; cursor_left(&list); name += wire.name_size) {
		cursor_copy(&list, &wire, sizeof(wire));
		if (wire.module >= symbols->dsos.entries.count || name >= cursor_left(&names))
			return false;
		symbol_table_add(&symbols->table, (struct symbol){ .start = wire.start,
								   .end = wire.start + wire.size,
								   .name = name,
								   .module = wire.module,
								   .is_plain = true });
	}
	symbol_table_settle(&symbols->table);
	symbols->text = text;
	symbols->stext = stext;
	symbols->etext = etext;
	return true;
}

bool kernel_cache_find(const struct out *key, struct kernel_symbols *symbols)
{
	AUTO(out_free) struct out memory = {};
	struct cursor value;

	if (cache_get(CACHE_KERNEL_SYMBOLS, key, &memory, &value) && unpack(value, symbols))
		return true;
	symbol_table_free(&symbols->table);
	return false;
}

static bool is_current(const struct out *key)
{
	AUTO(out_free) struct out now = {};

	return kernel_cache_key(&now) && now.size == key->size &&
	       !memcmp(now.data, key->data, now.size);
}

void kernel_cache_store(const struct out *key, const struct kernel_symbols *symbols)
{
	AUTO(out_free) struct out dsos = {}, names = {}, list = {}, value = {};

	if (!is_current(key))
		return;
	vec_for_each(dso, &symbols->dsos.entries)
		out_bytes(&dsos, (*dso)->bytes, (*dso)->size + 1);
	vec_for_each(symbol, &symbols->table.symbols) {
		const char *name = symbol_name(&symbols->table, symbol);
		const struct wire_symbol wire = { symbol->start,
						  MIN(symbol->end - symbol->start, UINT32_MAX),
						  symbol->module, strlen(name) + 1 };

		out_bytes(&names, name, wire.name_size);
		out_object(&list, wire);
	}
	out_object(&value, symbols->text);
	out_object(&value, symbols->stext);
	out_object(&value, symbols->etext);
	cache_add_part(&value, &dsos);
	cache_add_part(&value, &names);
	cache_add_part(&value, &list);
	cache_put(CACHE_KERNEL_SYMBOLS, key, &value);
}
