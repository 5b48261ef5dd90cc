#include "symbols/symbol_table.h"

#include <elf.h>

#include "base/alloc.h"
#include "symbols/demangle.h"

/* How far the last symbol reaches if it has no size. */
#define PAGE 4096ULL
#define NAME_SIZE_MAX (64 << 10) /* a longer one is cut: aliases are compared by name */
#define NESTING_MAX 64
#define BUCKETS_PER_SYMBOL_MAX 8
#define DIGIT_BITS 8
#define DIGITS (1U << DIGIT_BITS)

u32 symbol_table_add_names(struct symbol_table *table, const char *names, size_t size)
{
	const u32 first = table->names.size;

	out_bytes(&table->names, names, size);
	out_char(&table->names, '\0');
	for (char *name = table->names.data + first; size > NAME_SIZE_MAX;) {
		const char *end = memrchr(name, '\0', NAME_SIZE_MAX);
		const size_t step = end ? end + 1 - name : NAME_SIZE_MAX;

		name[step - 1] = '\0';
		name += step;
		size -= step;
	}
	return first;
}

void symbol_table_add(struct symbol_table *table, struct symbol symbol)
{
	if (table->symbols.count < SYMBOLS_MAX && symbol.end >= symbol.start)
		vec_push(&table->symbols, symbol);
}

const char *symbol_name(const struct symbol_table *table, struct symbol *symbol)
{
	const char *name = table->names.data + symbol->name;

	if (!symbol->is_plain && !symbol->demangled) {
		symbol->demangled = demangle(name);
		symbol->is_plain = !symbol->demangled;
	}
	return symbol->demangled ? symbol->demangled : name;
}

static void sort_by_digit(const struct symbol *from, struct symbol *to, size_t count, u32 shift)
{
	u32 places[DIGITS + 1] = {};

	for (size_t i = 0; i < count; i++)
		places[(from[i].start >> shift) % DIGITS + 1]++;
	for (u32 digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* How many are in their final places already: in kallsyms, all but those of modules. */
static size_t sorted_prefix(const struct symbol_table *table)
{
	size_t prefix = table->symbols.count;
	u64 least = UINT64_MAX;

	for (size_t i = prefix; i--;) {
		if (table->symbols.items[i].start > least)
			prefix = i;
		else
			least = table->symbols.items[i].start;
	}
	return prefix;
}

/* A radix sort: it is stable, which aliases need, and qsort() dominated loading a large file. */
static void sort(struct symbol_table *table)
{
	const size_t prefix = sorted_prefix(table), count = table->symbols.count - prefix;
	struct symbol *items, *spare;
	u64 varying = 0;

	if (!count)
		return;
	items = table->symbols.items + prefix;
	for (size_t i = 1; i < count; i++)
		varying |= items[i - 1].start ^ items[i].start;
	spare = xreallocarray(NULL, count, sizeof(*spare));
	for (u32 shift = 0; shift < 64 && varying >> shift; shift += 2 * DIGIT_BITS) {
		sort_by_digit(items, spare, count, shift);
		sort_by_digit(spare, items, count, shift + DIGIT_BITS);
	}
	free(spare);
}

static void give_sizes(struct symbol_table *table)
{
	vec_for_each(symbol, &table->symbols) {
		const struct symbol *next = symbol == vec_last(&table->symbols) ? NULL : symbol + 1;
		const u64 page_end = ROUND_UP(symbol->start, PAGE) + PAGE;

		if (symbol->end != symbol->start)
			continue;
		if (!next)
			symbol->end = page_end;
		else if (next->module == symbol->module)
			symbol->end = next->start;
		else
			symbol->end = MIN(next->start, page_end);
	}
}

static int strength(const struct symbol *symbol)
{
	return symbol->binding == STB_WEAK ? 0 : symbol->binding == STB_GLOBAL ? 2 : 1;
}

static bool is_better_alias(const struct symbol_table *table, struct symbol *a, struct symbol *b)
{
	const char *name_a, *name_b;

	if ((a->end == a->start) != (b->end == b->start))
		return a->end != a->start;
	if (strength(a) != strength(b))
		return strength(a) > strength(b);
	if (!strcmp(table->names.data + a->name, table->names.data + b->name))
		return false;
	name_a = symbol_name(table, a);
	name_b = symbol_name(table, b);
	if (strspn(name_a, "_") != strspn(name_b, "_"))
		return strspn(name_a, "_") < strspn(name_b, "_");
	return strlen(name_a) > strlen(name_b);
}

static void drop_aliases(struct symbol_table *table)
{
	size_t kept = 0;

	vec_for_each(symbol, &table->symbols) {
		struct symbol *last = kept ? &table->symbols.items[kept - 1] : NULL;

		if (!last || last->start != symbol->start) {
			table->symbols.items[kept++] = *symbol;
		} else if (is_better_alias(table, symbol, last)) {
			free(last->demangled);
			*last = *symbol;
		} else {
			free(symbol->demangled);
		}
	}
	table->symbols.count = kept;
}

/* From the first `count` symbols, 1 + the index of the last that holds the address, or 0. */
static u32 holder(const struct symbol_table *table, u32 count, u64 address)
{
	for (u32 depth = 0; count && depth < NESTING_MAX; depth++) {
		if (table->symbols.items[count - 1].end > address)
			return count;
		count = table->symbols.items[count - 1].outer;
	}
	return 0;
}

static u64 bucket_of(const struct symbol_table *table, u64 address)
{
	return (address - table->symbols.items->start) >> table->guide_shift;
}

/* The first half sets the size of a bucket: a kernel's modules lie far beyond its own code. */
static void make_guide(struct symbol_table *table)
{
	const size_t count = table->symbols.count;

	table->guide.count = table->guide_shift = 0;
	while (count && table->guide_shift < 63 &&
	       bucket_of(table, table->symbols.items[count / 2].start) > count / 2)
		table->guide_shift++;
	for (u32 i = 0; i < count; i++) {
		const u64 bucket = bucket_of(table, table->symbols.items[i].start);

		if (bucket > BUCKETS_PER_SYMBOL_MAX * count)
			break;
		while (table->guide.count <= bucket)
			vec_push(&table->guide, i);
	}
}

void symbol_table_settle(struct symbol_table *table)
{
	sort(table);
	give_sizes(table);
	drop_aliases(table);
	for (u32 i = 0; i < table->symbols.count; i++)
		table->symbols.items[i].outer = holder(table, i, table->symbols.items[i].start);
	make_guide(table);
}

struct symbol *symbol_table_find(const struct symbol_table *table, u64 address)
{
	u32 low = 0, high = table->symbols.count;

	if (table->guide.count && address >= table->symbols.items->start) {
		const u64 bucket = MIN(bucket_of(table, address), table->guide.count - 1);

		low = table->guide.items[bucket];
		if (bucket + 1 < table->guide.count)
			high = table->guide.items[bucket + 1];
	}
	while (low < high) {
		const u32 middle = low + (high - low) / 2;

		if (table->symbols.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	low = holder(table, low, address);
	return low ? &table->symbols.items[low - 1] : NULL;
}

void symbol_table_extent(const struct symbol_table *table, const struct symbol *symbol, u64 address,
			 u64 *start, u64 *end)
{
	*start = symbol->start;
	*end = symbol->end;
	for (const struct symbol *inner = symbol + 1; inner <= vec_last(&table->symbols); inner++) {
		if (inner->start > address) {
			*end = MIN(*end, inner->start);
			return;
		}
		if (inner - symbol > NESTING_MAX) {
			*start = address;
			*end = address + 1;
			return;
		}
		*start = MAX(*start, MIN(inner->end, address));
	}
}

void symbol_table_free(struct symbol_table *table)
{
	vec_for_each(symbol, &table->symbols)
		free(symbol->demangled);
	vec_free(&table->symbols);
	vec_free(&table->guide);
	out_free(&table->names);
}
