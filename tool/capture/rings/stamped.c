#include "capture/rings/stamped.h"

#include "base/containers/cursor.h"
#include "kernel/events/perf_event.h"
#include "script/object/outputs.h"

/* The form that such a sample has in the stream, as far as its payload. */
struct payload_start {
	struct sample_start sample;
	u32 raw_size;
	struct script_payload_head head;
} __attribute__((packed, aligned(4)));

/* `size` includes the padding, in which the kernel leaves old bytes of the ring. */
static inline void copy_payload(u8 *to, const u8 *from, size_t size, u32 padding)
{
	const u64 last = load_u64(from + size - sizeof(last)) & UINT64_MAX >> 8 * padding;

	/* A call of memcpy() costs more than copying a usual payload does. */
	if (likely(size >= 32 && size <= 64)) {
		memcpy(to, from, 32);
		memcpy(to + size - 32, from + size - 32, 32);
	} else {
		memcpy(to, from, size);
	}
	memcpy(to + size - sizeof(last), &last, sizeof(last));
}

static inline bool is_alike(const struct stamped_sample *a, const struct stamped_sample *b)
{
	return !memcmp(a, b, offsetof(struct stamped_sample, time));
}

/* A flood is mostly one thread sending one type, so these differ from `first` in little. */
static NEVER_INLINE u64 copy_alike(const struct stamped_pass *pass,
				   const struct stamped_sample *first,
				   const struct payload_start *copy)
{
	const struct stamped_sample wanted = *first;
	const struct payload_start start = *copy;
	const size_t size = wanted.header.size, payload_size = size - sizeof(wanted);
	struct ring *const ring = pass->ring;
	const u8 *const from = ring_unread(ring), *const last = from + ring_unbroken(ring) - size;
	struct order *const order = pass->order;
	const u64 complete = pass->complete;
	u64 time = start.sample.time;
	const u8 *at = from;

	for (; at <= last && is_alike((const void *)at, &wanted); at += size) {
		struct payload_start *to;

		__builtin_prefetch(at + RING_LOOK_AHEAD);
		time = time_of_stamped((const void *)at, complete);
		to = order_reserve(order, time, sizeof(start) + payload_size);
		copy_payload((u8 *)(to + 1), at + sizeof(wanted), payload_size, start.head.padding);
		*to = start;
		to->sample.time = time;
	}
	ring->tail += at - from;
	return time;
}

u64 stamped_copy(const struct stamped_pass *pass, const struct source *source,
		 const struct stamped_sample *sample)
{
	const size_t payload_size = sample->header.size - sizeof(*sample);
	const size_t size = sizeof(struct payload_start) + payload_size;
	const u32 tid = tid_of_stamped(sample);
	const u32 padding = MIN(source->output->padding, payload_size);
	const u64 time = time_of_stamped(sample, pass->complete);
	const struct ring *ring = pass->ring;
	struct payload_start *to = order_reserve(pass->order, time, size);

	/* First, since the last word of a short payload reaches into the head. */
	copy_payload((u8 *)(to + 1), (const u8 *)(sample + 1), payload_size, padding);
	*to = (struct payload_start){
		.sample = { .header = { PERF_RECORD_SAMPLE, sample->header.misc, size },
			    .id = source->event->index + 1,
			    .pid = sample->pid,
			    .tid = tid,
			    .time = time,
			    .cpu = pass->cpu },
		.raw_size = sizeof(to->head) + payload_size,
		.head = { .type = source->event->attr.config, .padding = padding, .tid = tid },
	};
	if (ring_unbroken(ring) < sample->header.size || !is_alike(ring_unread(ring), sample))
		return time;
	return copy_alike(pass, sample, to);
}
