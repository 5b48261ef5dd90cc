#include "base/containers/word_sort.h"

#include <string.h>

#include "base/alloc.h"
#include "base/guard.h"

#define FEW_ITEMS 48
#define DIGIT_BITS 9
#define DIGITS (1 << DIGIT_BITS)

struct item {
	u64 word;
	u32 index;
} __attribute__((packed, aligned(4)));

static void insertion_sort(struct item *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		const struct item moving = items[i];
		size_t at = i;

		for (; at && items[at - 1].word > moving.word; at--)
			items[at] = items[at - 1];
		items[at] = moving;
	}
}

/* Only the `varying` bits take passes. Not inlined, to keep the recursion's frames small. */
static NEVER_INLINE void radix_sort(struct item *items, struct item *spare, size_t count,
				    u64 varying)
{
	struct item *from = items, *to = spare;

	while (varying) {
		const int shift = __builtin_ctzll(varying);
		u32 places[DIGITS + 1] = {};

		for (size_t i = 0; i < count; i++)
			places[(from[i].word >> shift) % DIGITS + 1]++;
		for (u32 digit = 1; digit < DIGITS; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[places[(from[i].word >> shift) % DIGITS]++] = from[i];
		SWAP(from, to);
		varying &= ~((u64)(DIGITS - 1) << shift);
	}
	if (from != items)
		memcpy(items, from, count * sizeof(*items));
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each word at most. */
static void sort_from(struct item *items, struct item *spare, size_t count,
		      const struct sort_words *words, u32 word)
{
	u64 varying = 0;

	for (; !varying; word++) {
		if (word == words->count)
			return;
		for (size_t i = 0; i < count; i++) {
			items[i].word = words->get(items[i].index, word, words->context);
			varying |= items[i].word ^ items[0].word;
		}
	}
	if (count <= FEW_ITEMS)
		insertion_sort(items, count);
	else
		radix_sort(items, spare, count, varying);
	for (size_t start = 0, end; start < count; start = end) {
		for (end = start + 1; end < count && items[end].word == items[start].word;)
			end++;
		if (end - start > 1)
			sort_from(items + start, spare, end - start, words, word);
	}
}

void word_sort(u32 count, const struct sort_words *words, u32_list *order)
{
	AUTO_FREE struct item *items = xreallocarray(NULL, 2 * (size_t)count + 1, sizeof(*items));

	for (u32 i = 0; i < count; i++)
		items[i].index = i;
	sort_from(items, items + count, count, words, 0);
	vec_reserve(order, order->count + count);
	for (u32 i = 0; i < count; i++)
		order->items[order->count++] = items[i].index;
}
