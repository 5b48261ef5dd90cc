/*
 * A cache of resolved frames, keyed by address space and address. All zeroes is an empty one. A
 * large program has more frames than fit in the CPU's cache. So a hash bucket is two words, with
 * enough hash bits to reject most misses, and the frames live in a separate ring.
 */
#pragma once

#include <string.h>

#include "symbols/frame.h"

#define FRAME_CACHE_SIZE (1U << 13)
#define FRAME_HINT_BITS 14

struct cached_frame {
	u64 version; /* of the address space; never 0 */
	struct frame frame;
};

struct frame_cache {
	u64 added;

	/*
	 * Indexes in `entries`, the newer first, each under more bits of the hash. With one to a
	 * bucket, an eighth of 2,000 hot frames would keep evicting each other.
	 */
	u32 hints[1 << FRAME_HINT_BITS][2];
	struct cached_frame entries[FRAME_CACHE_SIZE];
};

static inline u64 frame_hash(u64 version, u64 address)
{
	return (address + (version << 32 | version >> 32)) * 0x9e3779b97f4a7c15ULL;
}

static inline u32 frame_check_bits(u64 hash)
{
	return (u32)(hash >> (32 - FRAME_HINT_BITS)) & -FRAME_CACHE_SIZE;
}

/* NULL if it is not there. */
static inline const struct frame *frame_cache_find(const struct frame_cache *cache, u64 version,
						   u64 address)
{
	const u64 hash = frame_hash(version, address);
	const u32 *hints = cache->hints[hash >> (64 - FRAME_HINT_BITS)];
	u32 index = hints[0] ^ frame_check_bits(hash);

	if (index >= FRAME_CACHE_SIZE)
		index = hints[1] ^ frame_check_bits(hash);
	if (index >= FRAME_CACHE_SIZE || cache->entries[index].version != version ||
	    cache->entries[index].frame.address != address)
		return NULL;
	return &cache->entries[index].frame;
}

/* Assigns the frame's serial, and evicts the oldest entry. */
static inline void frame_cache_add(struct frame_cache *cache, u64 version, struct frame *frame)
{
	const u64 hash = frame_hash(version, frame->address);
	const u32 index = ++cache->added % FRAME_CACHE_SIZE;
	u32 *hints = cache->hints[hash >> (64 - FRAME_HINT_BITS)];

	frame->serial = cache->added * FRAME_SERIAL_STEP;
	hints[1] = hints[0];
	hints[0] = frame_check_bits(hash) | index;
	cache->entries[index] = (struct cached_frame){ version, *frame };
}

/* An empty bucket points at the first entry. */
static inline void frame_cache_clear(struct frame_cache *cache)
{
	memset(cache->hints, 0, sizeof(cache->hints));
	cache->entries[0].version = 0;
}
