#include "base/containers/intern.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"

static u64 mix(u64 hash, u64 word)
{
	const unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15ULL;

	return (u64)product ^ (u64)(product >> 64);
}

u64 hash_bytes(const void *data, size_t size)
{
	const u8 *bytes = data;
	u64 hash = 0x243f6a8885a308d3ULL + size;
	const bool has_words = size >= 8;
	u64 tail = 0;

	for (; size >= 8; bytes += 8, size -= 8)
		hash = mix(hash, load_u64(bytes));
	if (has_words && size)
		return mix(hash, load_u64(bytes + size - 8) >> 8 * (8 - size));
	while (size)
		tail = tail << 8 | bytes[--size];
	return mix(hash, tail);
}

static struct interned *find(const struct intern *set, u64 hash, const void *data, size_t size)
{
	struct interned *entry = table_get(&set->by_hash, hash);

	while (entry && (entry->size != size || (size && memcmp(entry->bytes, data, size) != 0)))
		entry = entry->same_hash;
	return entry;
}

struct interned *intern_find(const struct intern *set, const void *data, size_t size)
{
	return find(set, hash_bytes(data, size), data, size);
}

struct interned *intern_bytes(struct intern *set, const void *data, size_t size)
{
	const u64 hash = hash_bytes(data, size);
	struct interned *entry = find(set, hash, data, size);

	if (entry)
		return entry;
	entry = xmalloc(sizeof(*entry) + size + 1);
	entry->value = 0;
	entry->index = set->entries.count;
	entry->size = size;
	if (size)
		memcpy(entry->bytes, data, size);
	entry->bytes[size] = '\0';
	entry->same_hash = table_put(&set->by_hash, hash, entry);
	vec_push(&set->entries, entry);
	return entry;
}

const char *intern_string(struct intern *set, const char *text)
{
	return intern_bytes(set, text, strlen(text))->bytes;
}

void intern_free(struct intern *set)
{
	vec_for_each(entry, &set->entries)
		free(*entry);
	vec_free(&set->entries);
	table_free(&set->by_hash, NULL);
}
