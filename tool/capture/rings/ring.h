/* The reading side of one perf ring. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* The default ring is the largest within these bounds that keeps all of them under the total. */
#define RINGS_TOTAL (128 << 20)
#define RING_MOST (4 << 20)
#define RING_LEAST (256 << 10)

#define RING_LOOK_AHEAD 1024
#define RING_LONGEST_MAPPING (4096 + 256)

struct ring {
	struct perf_event_mmap_page *page; /* NULL while unmapped */
	const u8 *data;
	size_t size;
	u64 head, tail;
	u64 *wrapped; /* room for a record that straddles the end, or is trimmed */

	/*
	 * The kernel sends a payload too large for a record's 16-bit size all the same, and can
	 * write over unread records. The rest of that pass was skipped. The reader clears this.
	 */
	bool was_overrun;
};

size_t ring_usual_size(size_t cpus);

/* `size` is a power of two, in bytes, and at least a page. err->code is the errno. */
int ring_map(struct ring *ring, int fd, size_t size, struct error *err);
void ring_unmap(struct ring *ring);

const struct perf_event_header *ring_unwrap(struct ring *ring, size_t offset, size_t size);
const struct perf_event_header *ring_trim(struct ring *ring,
					  const struct perf_event_header *header);

/* A pass over what has arrived: ring_begin(), ring_next() until NULL, then ring_end(). */
static inline void ring_begin(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

static inline const struct perf_event_header *ring_next(struct ring *ring)
{
	const size_t offset = ring->tail & (ring->size - 1);
	const struct perf_event_header *header = (const void *)(ring->data + offset);

	if (ring->tail >= ring->head)
		return NULL;
	if (unlikely(header->size < sizeof(*header) || header->size % sizeof(u64) ||
		     header->size > ring->head - ring->tail)) {
		ring->tail = ring->head;
		ring->was_overrun = true;
		return NULL;
	}
	/* The data is in another CPU's cache, and hardware prefetch stops at a page's end. */
	__builtin_prefetch(ring->data + ((offset + RING_LOOK_AHEAD) & (ring->size - 1)));
	ring->tail += header->size;
	if (unlikely(offset + header->size > ring->size))
		header = ring_unwrap(ring, offset, header->size);
	if (unlikely(header->type == PERF_RECORD_KSYMBOL || header->type == PERF_RECORD_BPF_EVENT))
		return ring_trim(ring, header);
	return header;
}

/* The next record, and the bytes from there to the end of the pass or of the ring. */
static inline const void *ring_unread(const struct ring *ring)
{
	return ring->data + (ring->tail & (ring->size - 1));
}

static inline size_t ring_unbroken(const struct ring *ring)
{
	return MIN(ring->head - ring->tail, ring->size - (ring->tail & (ring->size - 1)));
}

/* Before ring_end(): whether the record of a mapping with a long path might not have fitted. */
static inline bool ring_is_full(const struct ring *ring)
{
	const u64 used =
		__atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED) - ring->page->data_tail;

	return used + MIN(ring->size / 4, RING_LONGEST_MAPPING) > ring->size;
}

static inline void ring_end(struct ring *ring)
{
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}
