/* A stamped sample gets the same form in the stream whatever lies before it in its ring. */
#include "unit.h"

#include "capture/rings/stamped.h"
#include "kernel/events/perf_event.h"
#include "script/object/outputs.h"

#define RING_BYTES 4096
#define CPU 1

static const u32 payload_sizes[] = { 0, 1, 4, 8, 27, 32, 57, 61, 200 };
#define TYPES ARRAY_SIZE(payload_sizes)

static struct script_output outputs[TYPES];
static struct event events[TYPES];
static struct source sources[TYPES];
static struct event_set set;
static uint64_t seed = 5;

static void write_to_ring(struct ring *ring, const void *bytes, size_t size)
{
	const size_t at = ring->head % ring->size, first = MIN(size, ring->size - at);

	memcpy((u8 *)ring->data + at, bytes, first);
	memcpy((u8 *)ring->data, (const u8 *)bytes + first, size - first);
	ring->head += size;
}

/* As the kernel would, with old bytes in the padding. Appends the stream's form to `expected`. */
static void send_sample(struct ring *ring, u32 type, u32 tid, u64 time, struct out *expected)
{
	const u32 size = payload_sizes[type] + outputs[type].padding;
	const struct stamped_sample sample = {
		{ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, sizeof(sample) + size },
		sizeof(struct btl_stamped) + size,
		(type + 1) << BTL_STAMP_SHIFT | tid,
		7,
		time,
	};
	const struct script_payload_head head = { 100 + type, 0, outputs[type].padding, tid };
	const u32 raw_size = sizeof(head) + size;
	const struct sample_start start = {
		{ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
		  sizeof(start) + sizeof(raw_size) + raw_size },
		.id = type + 1,
		.pid = 7,
		.tid = tid,
		.time = time,
		.cpu = CPU,
	};

	write_to_ring(ring, &sample, sizeof(sample));
	out_object(expected, start);
	out_object(expected, raw_size);
	out_object(expected, head);
	for (u32 i = 0; i < size; i++) {
		const char byte = (char)(1 + random_below(&seed, 255));

		write_to_ring(ring, &byte, 1);
		out_char(expected, (char)(i < payload_sizes[type] ? byte : 0));
	}
}

static void add_sources(void)
{
	for (u32 type = 0; type < TYPES; type++) {
		outputs[type].padding = (4 - payload_sizes[type]) % 8;
		events[type] = (struct event){ .index = type, .attr.config = 100 + type };
		sources[type] = (struct source){ .event = &events[type], .output = &outputs[type] };
		set.sources_by_stamp[type + 1] = &sources[type];
	}
}

static void check_pass(const struct stamped_pass *pass, u64 last_time, const struct out *expected)
{
	const struct perf_event_header *header;
	size_t at = 0;
	u64 time = 0;

	while ((header = ring_next(pass->ring)))
		time = stamped_copy(pass, source_of_stamp(&set, (const void *)header),
				    (const void *)header);
	assert_int_equal(time, last_time);
	for (; (header = order_next(pass->order, UINT64_MAX)); at += header->size) {
		assert_in_range(at + header->size, 1, expected->size);
		assert_memory_equal(header, expected->data + at, header->size);
	}
	assert_int_equal(at, expected->size);
}

static void runs_of_samples_arrive_whole(void **state)
{
	static u64 data[RING_BYTES / sizeof(u64)], wrapped[RING_BYTES / sizeof(u64)];
	struct ring ring = { .data = (const u8 *)data, .size = RING_BYTES, .wrapped = wrapped };
	const struct stamped_pass pass = { &ring, order_create(NULL), .cpu = CPU };
	struct out expected = {};
	u32 type = 0, tid = 1;
	u64 time = 0;

	(void)state;
	add_sources();
	for (int round = 0; round < 3000; round++) {
		expected.size = 0;
		for (u64 left = 1 + random_below(&seed, 16); left; left--) {
			type = random_below(&seed, 8) ? type : random_below(&seed, TYPES);
			tid += !random_below(&seed, 8);
			send_sample(&ring, type, tid, ++time, &expected);
		}
		check_pass(&pass, time, &expected);
	}
	order_free(pass.order);
	out_free(&expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(runs_of_samples_arrive_whole) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
