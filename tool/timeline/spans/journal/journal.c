#include "timeline/spans/journal/journal.h"

#include "base/alloc.h"

struct journal *journal_create(struct journals *journals)
{
	struct journal *journal = NEW(struct journal);

	if (!journals->dictionary)
		journals->dictionary = dictionary_create();
	journal->index = journals->all.count;
	vec_push(&journals->all, journal);
	return journal;
}

void journal_free(struct journals *journals, struct journal *journal)
{
	struct journal *last;

	if (!journal)
		return;
	last = journals->all.items[--journals->all.count];
	last->index = journal->index;
	journals->all.items[last->index] = last;
	journals->capacity -= journal->entries.capacity;
	vec_free(&journal->entries);
	free(journal);
}

static void set_capacity(struct journals *journals, struct journal *journal, size_t capacity)
{
	journals->capacity += capacity - journal->entries.capacity;
	journal->entries.capacity = capacity;
	journal->entries.items =
		xreallocarray(journal->entries.items, capacity, sizeof(struct journal_entry));
}

/* In smaller steps than a VEC grows by, since spare room counts against the budget. */
static void make_room(struct journals *journals, struct journal *journal, size_t extra)
{
	const size_t needed = journal->entries.count + extra;

	if (needed > journal->entries.capacity)
		set_capacity(journals, journal, needed + needed / 4 + 4);
}

static size_t size_of(const struct journals *journals)
{
	return journals->capacity * sizeof(struct journal_entry) + journals->dictionary->size;
}

size_t journal_group_end(const struct journal *journal, size_t index)
{
	const u64 until = journal->entries.items[index].until;

	while (index < journal->entries.count && journal->entries.items[index].until == until)
		index++;
	return index;
}

static int by_kind(const void *left, const void *right)
{
	const struct journal_entry *a = left, *b = right;
	int order = COMPARE(!!a->samples, !!b->samples);

	order = order ?: COMPARE(a->state, b->state);
	order = order ?: COMPARE(a->shown, b->shown);
	order = order ?: COMPARE(a->stack, b->stack);
	order = order ?: COMPARE(a->waker_stack, b->waker_stack);
	return order ?: COMPARE(a->source, b->source);
}

/* Makes one group of them, at `to`, which is not past `first`. Returns its end. */
static struct journal_entry *merge(struct journal_entry *to, struct journal_entry *first,
				   size_t count)
{
	const u64 from = first->from, until = first[count - 1].until;

	qsort(first, count, sizeof(*first), by_kind);
	for (size_t i = 0; i < count; i++) {
		if (i && !by_kind(&to[-1], &first[i])) {
			to[-1].amount += first[i].amount;
			to[-1].samples += first[i].samples;
			continue;
		}
		*to = first[i];
		to->from = from;
		to++->until = until;
	}
	return to;
}

static void coarsen(struct journal *journal, u64 now)
{
	struct journal_entry *entries = journal->entries.items, *to = entries;

	for (size_t first = 0, end; first < journal->entries.count; first = end) {
		const size_t least = journal_group_end(journal, first);
		const u64 from = entries[first].from;
		const u64 limit = from + (now - MIN(from, now)) / (JOURNAL_PRECISION + 1);

		for (end = least; end < journal->entries.count && entries[end].until <= limit;)
			end++;
		if (end > least) {
			to = merge(to, &entries[first], end - first);
		} else {
			memmove(to, &entries[first], (end - first) * sizeof(*to));
			to += end - first;
		}
	}
	journal->entries.count = to - entries;
}

static void keep_newest(struct journal *journal, size_t count)
{
	struct journal_entry *entries = journal->entries.items;
	size_t dropped;

	if (journal->entries.count <= count)
		return;
	dropped = journal_group_end(journal, journal->entries.count - count - 1);
	journal->forgotten_until = entries[dropped - 1].until;
	journal->entries.count -= dropped;
	memmove(entries, entries + dropped, journal->entries.count * sizeof(*entries));
}

static size_t entries_within(const struct journals *journals, size_t length)
{
	size_t sum = 0;

	vec_for_each(journal, &journals->all)
		sum += MIN((*journal)->entries.count, length);
	return sum;
}

/* Drops half of all entries. A quiet thread keeps its own, however old they are. */
static void shorten_longest(struct journals *journals)
{
	const size_t wanted = entries_within(journals, SIZE_MAX) / 2;
	size_t length = wanted;

	while (entries_within(journals, length) > wanted)
		length = length * 7 / 8;
	vec_for_each(journal, &journals->all)
		keep_newest(*journal, length);
}

/* Frees the spare room, and what no entry refers to. */
static void collect(struct journals *journals)
{
	struct dictionary *old = journals->dictionary, *new = dictionary_create();

	vec_for_each(journal, &journals->all) {
		set_capacity(journals, *journal, (*journal)->entries.count + 1);
		vec_for_each(entry, &(*journal)->entries) {
			entry->stack = dictionary_move_stack(new, old, entry->stack);
			entry->waker_stack = dictionary_move_stack(new, old, entry->waker_stack);
			entry->source = dictionary_move_source(new, old, entry->source);
		}
	}
	journals->dictionary = new;
	dictionary_free(old);
	free(old);
}

static void shrink(struct journals *journals, u64 now)
{
	vec_for_each(journal, &journals->all)
		coarsen(*journal, now);
	collect(journals);
	while (size_of(journals) > journals->budget / 3 * 2 && entries_within(journals, 1)) {
		shorten_longest(journals);
		collect(journals);
	}
}

void journal_add(struct journals *journals, struct journal *journal,
		 const struct journal_entry *entry)
{
	const u64 latest = journal->entries.count ? vec_last(&journal->entries)->until : 0;
	struct journal_entry *copy;

	make_room(journals, journal, 1);
	copy = &journal->entries.items[journal->entries.count++];
	*copy = *entry;
	/* A record may come late. */
	copy->from = MAX(copy->from, latest);
	copy->until = MAX(copy->until, latest);
	if (size_of(journals) > journals->budget)
		shrink(journals, copy->until);
}

size_t journal_find(const struct journal *journal, u64 time)
{
	size_t low = 0, high = journal->entries.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (journal->entries.items[middle].until < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static u64 share(u64 amount, u64 part, u64 whole)
{
	return whole ? (unsigned __int128)amount * part / whole : 0;
}

/*
 * Moves what lies before `time` from `later` to `earlier`. Samples are whole, so *samples counts
 * those of the group so far, and their rounding errors do not add up.
 */
static void cut_entry(struct journal_entry *earlier, struct journal_entry *later, u64 time,
		      u64 *samples)
{
	const u64 part = time - later->from, whole = later->until - later->from;

	*earlier = *later;
	earlier->samples =
		share(*samples + later->samples, part, whole) - share(*samples, part, whole);
	*samples += later->samples;
	earlier->amount = later->samples ? share(later->amount, earlier->samples, later->samples) :
					   share(later->amount, part, whole);
	later->samples -= earlier->samples;
	later->amount -= earlier->amount;
	earlier->until = later->from = time;
}

size_t journal_cut(struct journals *journals, struct journal *journal, u64 time)
{
	const size_t first = journal_find(journal, time);
	struct journal_entry *entries;
	size_t count = 0;
	u64 samples = 0;

	while (first + count < journal->entries.count &&
	       journal->entries.items[first + count].from < time)
		count++;
	if (!count || journal->entries.items[first].until == time)
		return first + count;
	make_room(journals, journal, count);
	entries = journal->entries.items + first;
	memmove(entries + count, entries, (journal->entries.count - first) * sizeof(*entries));
	journal->entries.count += count;
	for (size_t i = 0; i < count; i++)
		cut_entry(&entries[i], &entries[count + i], time, &samples);
	return first + count;
}

void journals_free(struct journals *journals)
{
	if (journals->dictionary)
		dictionary_free(journals->dictionary);
	free(journals->dictionary);
	vec_free(&journals->all);
}
