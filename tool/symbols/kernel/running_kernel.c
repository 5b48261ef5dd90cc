#include "symbols/kernel/running_kernel.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "base/thread.h"
#include "symbols/frame.h"
#include "symbols/kernel/cache.h"
#include "symbols/kernel/kallsyms.h"

#define BPF_DSO "[bpf]"
#define REFRESH_NS (100 * NS_PER_MS)

struct running_kernel {
	enum {
		UNREAD,
		READING,
		READ
	} state;
	pthread_t reader, storer;
	bool is_storing;
	struct out key_to_store; /* empty unless the cache lacks what was read */
	bool is_unwanted;	 /* tells the reader to stop */
	bool uses_cache;
	struct kernel_symbols all;
	u64 modules_hash, checked_at;
	u32 generation;
	struct out former_names;
};

struct running_kernel *running_kernel_create(enum kernel_reading reading)
{
	struct running_kernel *kernel = NEW(struct running_kernel);

	kernel->uses_cache = reading == KERNEL_CACHED;
	return kernel;
}

static bool is_wanted(const struct running_kernel *kernel)
{
	return !__atomic_load_n(&kernel->is_unwanted, __ATOMIC_RELAXED);
}

/* As in perf: the last alias of an address wins, and read-only data symbols are skipped. */
static bool yields_to_last(const struct running_kernel *kernel, const struct kallsyms_entry *entry)
{
	return toupper(entry->type) == 'R' && kernel->all.table.symbols.count &&
	       vec_last(&kernel->all.table.symbols)->start == entry->address;
}

static bool add_symbol(const struct kallsyms_entry *entry, void *context)
{
	struct running_kernel *kernel = context;
	struct symbol symbol = { .start = entry->address, .end = entry->address, .is_plain = true };

	if (!is_kernel_address(entry->address) || !strchr("TWDBR", toupper(entry->type)) ||
	    entry->name[0] == '$' || yields_to_last(kernel, entry))
		return true;
	if (entry->module)
		symbol.module =
			intern_bytes(&kernel->all.dsos, entry->module, strlen(entry->module))
				->index;
	else if (!strcmp(entry->name, "_text"))
		kernel->all.text = entry->address;
	else if (!strcmp(entry->name, "_stext"))
		kernel->all.stext = entry->address;
	else if (!strcmp(entry->name, "_etext"))
		kernel->all.etext = entry->address;
	symbol.name = symbol_table_add_names(&kernel->all.table, entry->name, strlen(entry->name));
	symbol_table_add(&kernel->all.table, symbol);
	return is_wanted(kernel);
}

static void hash_module(const struct kernel_module *module, void *context)
{
	*(u64 *)context += hash_bytes(module->name, strlen(module->name)) ^ module->address;
}

static u64 hash_modules(void)
{
	u64 hash = 0;

	kernel_each_module(hash_module, &hash);
	return hash;
}

static void *read_symbols(void *context)
{
	struct running_kernel *kernel = context;
	AUTO(out_free) struct out key = {};
	bool has_key, is_whole;

	kernel->modules_hash = hash_modules();
	/* The cache has its own numbering of dsos, which rereading kallsyms would not match. */
	has_key = kernel->uses_cache && !kernel->generation && kernel_cache_key(&key);
	if (has_key && kernel_cache_find(&key, &kernel->all))
		return NULL;
	intern_string(&kernel->all.dsos, KERNEL_DSO);
	is_whole = !kallsyms_each(add_symbol, kernel) && is_wanted(kernel);
	symbol_table_settle(&kernel->all.table);
	if (has_key && is_whole)
		SWAP(key, kernel->key_to_store);
	return NULL;
}

static void *store_symbols(void *context)
{
	const struct running_kernel *kernel = context;

	kernel_cache_store(&kernel->key_to_store, &kernel->all);
	return NULL;
}

static void finish_storing(struct running_kernel *kernel)
{
	if (kernel->is_storing)
		pthread_join(kernel->storer, NULL);
	kernel->is_storing = false;
	out_free(&kernel->key_to_store);
}

static bool needs_kernel_symbols(const struct catalog *catalog)
{
	vec_for_each(event, &catalog->events) {
		const struct perf_event_attr *attr = &(*event)->attr;

		if ((*event)->kind != EVENT_SIDEBAND && !attr->exclude_kernel &&
		    ((*event)->kind == EVENT_SAMPLED || attr->sample_type & PERF_SAMPLE_CALLCHAIN))
			return true;
	}
	return catalog->has_stack_aggregates;
}

void running_kernel_prefetch(struct running_kernel *kernel, const struct catalog *catalog)
{
	if (kernel->state == UNREAD && needs_kernel_symbols(catalog) &&
	    !thread_start(&kernel->reader, read_symbols, kernel))
		kernel->state = READING;
}

static void finish_reading(struct running_kernel *kernel)
{
	if (kernel->state == READ)
		return;
	if (kernel->state == READING)
		pthread_join(kernel->reader, NULL);
	else
		read_symbols(kernel);
	kernel->state = READ;
	/* No record waits for this: looking up a plain symbol changes nothing. */
	if (kernel->key_to_store.size)
		kernel->is_storing = !thread_start(&kernel->storer, store_symbols, kernel);
}

void running_kernel_read(struct running_kernel *kernel)
{
	static bool told;

	finish_reading(kernel);
	if (!kernel->all.table.symbols.count && !told) {
		told = true;
		notice("kernel addresses are hidden, so kernel frames have no names: "
		       "/proc/kallsyms shows them only with CAP_SYSLOG and kernel.kptr_restrict "
		       "below 2");
	}
}

void running_kernel_free(struct running_kernel *kernel)
{
	if (!kernel)
		return;
	__atomic_store_n(&kernel->is_unwanted, true, __ATOMIC_RELAXED);
	if (kernel->state == READING)
		pthread_join(kernel->reader, NULL);
	finish_storing(kernel);
	symbol_table_free(&kernel->all.table);
	out_free(&kernel->former_names);
	intern_free(&kernel->all.dsos);
	free(kernel);
}

/* Loading a module makes no perf record, so poll for changes, at a limited rate. */
static bool modules_changed(struct running_kernel *kernel)
{
	const u64 now = monotonic_ns();

	if (!kernel->all.table.symbols.count || now - kernel->checked_at < REFRESH_NS)
		return false;
	kernel->checked_at = now;
	return hash_modules() != kernel->modules_hash;
}

static void read_again(struct running_kernel *kernel)
{
	finish_storing(kernel);
	out_free(&kernel->former_names);
	kernel->former_names = kernel->all.table.names;
	kernel->all.table.names = (struct out){};
	symbol_table_free(&kernel->all.table);
	kernel->generation++;
	read_symbols(kernel);
}

bool running_kernel_find(struct running_kernel *kernel, u64 address, struct kernel_symbol *found)
{
	struct symbol *symbol;

	running_kernel_read(kernel);
	symbol = symbol_table_find(&kernel->all.table, address);
	if ((!symbol || symbol->module) && modules_changed(kernel)) {
		read_again(kernel);
		symbol = symbol_table_find(&kernel->all.table, address);
	}
	found->generation = kernel->generation;
	if (!symbol)
		return false;
	*found = (struct kernel_symbol){
		.start = symbol->start,
		.end = symbol->end,
		.name = symbol_name(&kernel->all.table, symbol),
		.dso = kernel->all.dsos.entries.items[symbol->module]->bytes,
		.in_module = symbol->module,
		.generation = kernel->generation,
	};
	return strcmp(found->dso, BPF_DSO) != 0;
}

u64 running_kernel_landmark(struct running_kernel *kernel, const char *name)
{
	running_kernel_read(kernel);
	if (!strcmp(name, "_text"))
		return kernel->all.text;
	return strcmp(name, "_stext") ? 0 : kernel->all.stext;
}

struct kernel_text running_kernel_text(struct running_kernel *kernel)
{
	finish_reading(kernel);
	return (struct kernel_text){ kernel->all.text ?: kernel->all.stext, kernel->all.etext };
}

void running_kernel_each_bpf(struct running_kernel *kernel,
			     void (*visit)(u64 address, const char *name, void *context),
			     void *context)
{
	const struct interned *bpf;

	finish_reading(kernel);
	bpf = intern_find(&kernel->all.dsos, BPF_DSO, strlen(BPF_DSO));
	vec_for_each(symbol, &kernel->all.table.symbols)
		if (bpf && symbol->module == bpf->index)
			visit(symbol->start, symbol_name(&kernel->all.table, symbol), context);
}
