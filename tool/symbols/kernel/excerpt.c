/* A body is a list of symbols: u64 start, u64 end, then the name and the dso, each with a NUL. */
#include "symbols/kernel/excerpt.h"

#include <linux/perf_event.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/containers/table.h"
#include "symbols/label.h"

#define RECENT_BITS 13

struct kernel_excerpt {
	struct running_kernel *kernel;
	struct table sent; /* by the symbol's start */
	u32 generation;
	struct out *pending;
	u64 recent[1 << RECENT_BITS]; /* addresses whose symbols have been sent */
};

struct kernel_excerpt *kernel_excerpt_create(struct running_kernel *kernel, struct out *pending)
{
	struct kernel_excerpt *excerpt = NEW(struct kernel_excerpt);

	excerpt->kernel = kernel;
	excerpt->pending = pending;
	/* Read kallsyms now: records would pile up if the first sample had to wait for it. */
	running_kernel_read(excerpt->kernel);
	return excerpt;
}

void kernel_excerpt_free(struct kernel_excerpt *excerpt)
{
	if (!excerpt)
		return;
	table_free(&excerpt->sent, NULL);
	free(excerpt);
}

void kernel_excerpt_write(struct out *body, u64 start, u64 end, const char *name, const char *dso)
{
	out_object(body, start);
	out_object(body, end);
	out_bytes(body, name, strlen(name) + 1);
	out_bytes(body, dso, strlen(dso) + 1);
}

/* Returns whether a symbol starts there. */
static NEVER_INLINE bool look_up(struct kernel_excerpt *excerpt, u64 address, u64 *recent)
{
	struct kernel_symbol symbol;

	if (address >= (u64)PERF_CONTEXT_MAX ||
	    !running_kernel_find(excerpt->kernel, address, &symbol))
		return false;
	if (!symbol.in_module)
		*recent = address;
	if (symbol.generation != excerpt->generation)
		table_free(&excerpt->sent, NULL);
	excerpt->generation = symbol.generation;
	if (!table_put(&excerpt->sent, symbol.start, excerpt))
		kernel_excerpt_write(excerpt->pending, symbol.start, symbol.end, symbol.name,
				     symbol.dso);
	return symbol.start == address;
}

void kernel_excerpt_note(struct kernel_excerpt *excerpt, u64 address)
{
	u64 *recent = &excerpt->recent[address * 0x9e3779b97f4a7c15ULL >> (64 - RECENT_BITS)];

	/* It may be the return address of a call that ends the function before. */
	if (is_kernel_address(address) && *recent != address && look_up(excerpt, address, recent))
		look_up(excerpt, address - 1, &(u64){ 0 });
}

void kernel_excerpt_read(const void *body, size_t size, struct range_map *labels)
{
	for (struct cursor cursor = cursor_over(body, size); cursor_left(&cursor);) {
		const u64 start = cursor_u64(&cursor);
		const u64 end = cursor_u64(&cursor);
		const char *name = cursor_string(&cursor);
		const char *dso = cursor_string(&cursor);

		if (!cursor.failed)
			label_set(labels, start, end, FRAME_KERNEL, name, dso);
	}
}
