/* The small parsers, which share a target. The input's first letter picks one. */
#include <ftw.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/files/cache_store.h"
#include "base/files/file.h"
#include "base/files/proc_maps.h"
#include "base/guard.h"
#include "kernel/events/pmu.h"
#include "probes/spelling/functions.h"
#include "probes/user/binary.h"
#include "script/cache/cache.h"
#include "script/cache/inputs.h"
#include "script/explain/diagnostics.h"
#include "script/explain/dialects.h"
#include "symbols/held/extract.h"
#include "symbols/kernel/cache.h"
#include "symbols/kernel/kallsyms.h"

#include "targets.h"
#include "time_share.h"

#define SLOW_PARSERS "dpKS"

static void read_clang_messages(const char *text)
{
	struct error err;

	diagnostics_warn(text, false);
	diagnostics_fail("script.c", text, text, false, &err);
}

static void scan_source(const char *text)
{
	const struct script_file source = { .folder = ".",
					    .text = { (char *)text, .size = strlen(text) } };
	AUTO(mentions_free) struct mentions mentions = {};
	AUTO(intern_free) struct intern inputs = {};

	mentions_scan(&mentions, text);
	inputs_list(&source, &(struct mentions){}, &(string_list){}, "x86_64", &inputs);
}

static void recognise_dialect(const char *text)
{
	struct error err;

	dialect_refuse_old_maps("script.c", text, &err);
	dialect_refuse("script.c", text, &err);
}

static void spell_probes(const char *text)
{
	static const struct script_host no_target;
	const char *separator = probe_pair_separator(text, &no_target);
	AUTO_FREE char *before = xstrndup(text, separator ? separator - text : 0);
	AUTO(spelt_probe_free) struct spelt_probe start = {}, end = {};
	enum probe_mechanism mechanism = MECHANISM_ANY;
	struct error err;

	if (!separator) {
		free(function_spell(text, &no_target, &mechanism, &err));
		return;
	}
	probe_spell(before, NULL, &no_target, &start);
	probe_spell(separator + strlen(".."), &start, &no_target, &end);
}

static void read_mappings(const char *text)
{
	AUTO(proc_maps_close)
	struct proc_maps maps = { .file = fmemopen((char *)text, strlen(text), "r") };

	for (struct proc_mapping mapping; proc_maps_next(&maps, &mapping);)
		if (strlen(mapping.path) > strlen(text))
			abort();
}

static void check_library(const char *path, void *file)
{
	if (strlen(path) > ((const struct out *)file)->size)
		abort();
}

static void read_loader_cache(struct cursor input)
{
	AUTO(out_free) struct out file = {};

	out_bytes(&file, input.at, cursor_left(&input));
	loader_cache_each(&file, check_library, &file);
}

/* As the format of a PMU's term, and as the terms of one of its events. */
static void read_pmu_file(char *text)
{
	struct perf_event_attr attr = {};
	struct error err;

	pmu_apply_terms(NULL, text, &attr, &err);
	pmu_apply_format(text, "term", strlen(text), &attr, &err);
}

static bool add_symbol(const struct kallsyms_entry *entry, void *table)
{
	const u32 name = symbol_table_add_names(table, entry->name, strlen(entry->name));

	symbol_table_add(table,
			 (struct symbol){ entry->address, entry->address, .name = name,
					  .module = entry->module ? strlen(entry->module) : 0,
					  .is_plain = true });
	return true;
}

static void find_each_symbol(const struct symbol_table *table)
{
	vec_for_each(symbol, &table->symbols) {
		const struct symbol *found = symbol_table_find(table, symbol->start);

		if (symbol->end > symbol->start && found != symbol)
			abort();
	}
}

static void read_kallsyms(const char *text)
{
	AUTO_CLOSE int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	AUTO(symbol_table_free) struct symbol_table table = {};

	write_all(fd, text, strlen(text));
	lseek(fd, 0, SEEK_SET);
	kallsyms_each_in(fd, add_symbol, &table);
	symbol_table_settle(&table);
	find_each_symbol(&table);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

/* The store gives the value a sound checksum, which a mutation could not. */
static void read_cache_entry(enum cache_kind kind, struct cursor input)
{
	const struct out key = { "key", .size = strlen("key") };
	const struct out value = { (char *)input.at, .size = cursor_left(&input) };
	char folder[] = "/dev/shm/fuzz-cache-XXXXXX";
	struct kernel_symbols symbols = {};
	struct compiled compiled = {};

	if (!mkdtemp(folder) || setenv("BPFTRACE_LITE_CACHE", folder, true))
		abort();
	cache_put(kind, &key, &value);
	if (kind == CACHE_SCRIPT)
		script_cache_find(&key, &compiled);
	else if (kernel_cache_find(&key, &symbols))
		find_each_symbol(&symbols.table);
	out_free(&compiled.object);
	out_free(&compiled.messages);
	symbol_table_free(&symbols.table);
	intern_free(&symbols.dsos);
	nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

static void run_parser(char letter, struct cursor input)
{
	AUTO_FREE char *text = input_text(input);

	switch (letter) {
	case 'c':
		return read_clang_messages(text);
	case 's':
		return scan_source(text);
	case 'd':
		return recognise_dialect(text);
	case 'p':
		return spell_probes(text);
	case 'm':
		return read_mappings(text);
	case 'l':
		return read_loader_cache(input);
	case 'u':
		return read_pmu_file(text);
	case 'k':
		return read_kallsyms(text);
	case 'K':
		return read_cache_entry(CACHE_KERNEL_SYMBOLS, input);
	case 'S':
		return read_cache_entry(CACHE_SCRIPT, input);
	case 'X':
		return guard_close(&(int){ extract_open(input) });
	default:
		return;
	}
}

void fuzz_small_inputs(struct cursor input)
{
	static struct time_share shares[UINT8_MAX + 1];
	const u8 letter = cursor_u8(&input);

	if (!time_share_begin(&shares[letter], strchr(SLOW_PARSERS, letter) ? 10 : 1))
		return;
	run_parser((char)letter, input);
	time_share_end(&shares[letter]);
}
