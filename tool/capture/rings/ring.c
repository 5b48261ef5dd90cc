#include "capture/rings/ring.h"

#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/events/perf_event.h"
#include "records/stream/layouts.h"

size_t ring_usual_size(size_t cpus)
{
	size_t size = RING_MOST;

	while (size > RING_LEAST && size * cpus > RINGS_TOTAL)
		size /= 2;
	return size;
}

int ring_map(struct ring *ring, int fd, size_t size, struct error *err)
{
	const size_t page_size = sysconf(_SC_PAGESIZE);
	u8 *start = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (start == MAP_FAILED) {
		fail_errno(err, "cannot map a ring of %zu KiB", size >> 10);
		if (err->code == EPERM)
			return error_hint(err,
					  "locked memory is used up: choose a smaller -m, or raise "
					  "`ulimit -l` or kernel.perf_event_mlock_kb");
		return error_hint(err, "choose a smaller -m");
	}
	*ring = (struct ring){
		.page = (void *)start,
		.data = start + page_size,
		.size = size,
		.wrapped = xmalloc(UINT16_MAX),
	};
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->page)
		munmap(ring->page, sysconf(_SC_PAGESIZE) + ring->size);
	free(ring->wrapped);
	*ring = (struct ring){};
}

const struct perf_event_header *ring_unwrap(struct ring *ring, size_t offset, size_t size)
{
	const size_t first = ring->size - offset;

	memcpy(ring->wrapped, ring->data + offset, first);
	memcpy((u8 *)ring->wrapped + first, ring->data, size - first);
	return (const void *)ring->wrapped;
}

/*
 * Before Linux 7.3, a KSYMBOL or BPF_EVENT record grows by a trailer for each event that it is sent
 * to. So all but the first get one that ends in old bytes of their ring, after its own trailer.
 */
const struct perf_event_header *ring_trim(struct ring *ring, const struct perf_event_header *header)
{
	const struct ksymbol_body *symbol = (const void *)(header + 1);
	const size_t body_size = header->type == PERF_RECORD_KSYMBOL ?
					 sizeof(*symbol) + ROUND_UP(strlen(symbol->name) + 1, 8) :
					 sizeof(struct bpf_event_body);
	const size_t size = sizeof(*header) + body_size + sizeof(struct trailer);
	struct perf_event_header *copy = (void *)ring->wrapped;

	if (header->size <= size)
		return header;
	memmove(copy, header, size);
	copy->size = size;
	return copy;
}
