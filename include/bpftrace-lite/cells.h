/*
 * Updating an aggregate. It has one cell (a hash entry) for each key and bucket in use. All CPUs
 * share the cells, so memory does not grow with the number of CPUs. To avoid contention, a CPU that
 * keeps hitting a cell gets a copy of its own in a second, "hot" map. That map is preallocated, so
 * it is also the fallback when the kernel cannot allocate. Without a key there is nothing to hash,
 * so each CPU has the usual buckets in an array. The tool adds all three up.
 *
 * A program can be preempted or interrupted at any point. So an update of the array takes the CPU's
 * part of it for itself, and any other update is atomic.
 */
#pragma once

#include "keys.h"

#define BTL_HITS_TO_HEAT 256
#define BTL_SWAP_TRIES 32

struct {
	__uint(type, 2 /* BPF_MAP_TYPE_ARRAY */);
	__uint(map_flags, 1 << 10 /* BPF_F_MMAPABLE */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct btl_writers));
} btl_writers SEC(".maps");
BTL_DECLARED(BTL_WRITERS_MAP);

struct {
	__uint(type, 2 /* BPF_MAP_TYPE_ARRAY */);
	__uint(map_flags, 1 << 10 /* BPF_F_MMAPABLE */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct btl_cell));
} btl_direct_cells SEC(".maps");
BTL_DECLARED(BTL_DIRECT_MAP);

/*
 * Of a value below 2^63. Here and below, arithmetic replaces branches, since the verifier would
 * explore each of those.
 */
static __always_inline __u64 btl_is_nonzero(__u64 value)
{
	value = -value;
	asm("" : "+r"(value));
	return value >> 63;
}

/* Where the highest digit of `width` bits starts, in a value that has at most four. */
static __always_inline __u64 btl_top_digit(__u64 value, __u32 width)
{
	return width * (btl_is_nonzero(value >> width) + btl_is_nonzero(value >> 2 * width) +
			btl_is_nonzero(value >> 3 * width));
}

static __always_inline __u64 btl_log2(__u64 value)
{
	const __u64 logs_of_nibbles = 0xffffaa50; /* two bits each */
	const __u64 quarter = btl_top_digit(value, 16);
	const __u64 nibble = quarter + btl_top_digit(value >> quarter, 4);

	return nibble + (logs_of_nibbles >> 2 * (value >> nibble) & 3);
}

/* 32 buckets per power of two: a bucket's midpoint is within 1.6% of any value in it. */
static __always_inline __u16 btl_fine_bucket(__u64 magnitude)
{
	const __u64 shift = btl_log2(magnitude | 32) - 5;

	return shift * 32 + (magnitude >> shift);
}

static __always_inline __u16 btl_linear_bucket(const struct btl_shape *shape, __u64 bits,
					       int negative)
{
	if (negative != (__s64)bits < 0 || (__s64)bits >= shape->high)
		return 0xffff;
	return (__s64)bits < shape->low ? 0 : 1 + (bits - shape->low) / (__u64)shape->step;
}

/* Using the result makes the addition a full barrier on arm64. */
static __always_inline void btl_add_ordered(__u64 *counter, __u64 amount)
{
	asm volatile("" : : "r"(__sync_fetch_and_add(counter, amount)) : "memory");
}

/*
 * Registers an update as in progress and picks its generation. To end an interval, the tool
 * advances the generation, waits for the updates of the old one, and only then reads and deletes
 * its cells. Returns what to subtract from writers->busy when the update is done.
 */
static __always_inline __u64 btl_begin_update(struct btl_writers *writers,
					      volatile struct btl_control *control,
					      struct btl_cell_id *id)
{
	const __u32 generation = control->generation;

	btl_add_ordered(&writers->busy, BTL_WRITER(generation));
	id->generation = generation;
	if (control->generation == generation)
		return BTL_WRITER(generation);
	btl_add_ordered(&writers->busy, BTL_WRITER(generation + 1));
	id->generation = control->generation;
	return BTL_WRITER(0) + BTL_WRITER(1);
}

static __always_inline int btl_add_cell(void *map, const struct btl_cell_id *id)
{
	const struct btl_cell empty = { .least = -1, .created = bpf_ktime_get_ns() };

	return bpf_map_update_elem(map, id, &empty, 1 /* BPF_NOEXIST */);
}

/* Finds or creates the cell. id->cpu ends up 0 only for a shared cell. On failure sets *error. */
static __always_inline struct btl_cell *btl_find_cell(struct btl_aggregate *aggregate, void *cells,
						      void *hot, struct btl_cell_id *id, __u32 cpu,
						      int *error)
{
	struct btl_cell *cell;

	id->cpu = cpu + 1;
	cell = bpf_map_lookup_elem(hot, id);
	if (cell)
		return cell;
	id->cpu = 0;
	cell = bpf_map_lookup_elem(cells, id);
	if (cell)
		return cell;
	/* It is seldom written, so that all CPUs can keep it in their caches. */
	if (!*(volatile __u64 *)&aggregate->has_new_cells)
		aggregate->has_new_cells = 1;
	*error = btl_add_cell(cells, id);
	cell = bpf_map_lookup_elem(cells, id);
	if (cell || *error == -BTL_E2BIG)
		return cell;
	id->cpu = cpu + 1;
	btl_add_cell(hot, id);
	return bpf_map_lookup_elem(hot, id);
}

/* An atomic minimum or maximum. Fails only if another CPU wins the race on every try. */
static __always_inline int btl_widen(__u64 *bound, __u64 value, int upward)
{
	__u64 seen = *(volatile __u64 *)bound;

#pragma nounroll
	for (int i = 0; i < BTL_SWAP_TRIES; i++) {
		if (upward ? seen >= value : seen <= value)
			return 1;
		__sync_val_compare_and_swap(bound, seen, value);
		seen = *(volatile __u64 *)bound;
	}
	return 0;
}

/* Updates everything in the cell but the count. */
static __always_inline int btl_add_value(struct btl_cell *cell, __u64 kind, __u64 magnitude)
{
	if (kind == BTL_COUNT)
		return 1;
	if (kind != BTL_SUM && kind != BTL_MEAN &&
	    !(btl_widen(&cell->least, magnitude, 0) && btl_widen(&cell->most, magnitude, 1)))
		return 0;
	if (__sync_fetch_and_add(&cell->sum, magnitude) > ~magnitude)
		__sync_fetch_and_add(&cell->carries, 1);
	return 1;
}

static __always_inline void btl_add_to_own(struct btl_cell *cell, __u64 kind, __u64 magnitude)
{
	cell->count++;
	if (kind == BTL_COUNT)
		return;
	if (kind != BTL_SUM && kind != BTL_MEAN) {
		if (magnitude < cell->least)
			cell->least = magnitude;
		if (magnitude > cell->most)
			cell->most = magnitude;
	}
	cell->sum += magnitude;
	if (cell->sum < magnitude)
		cell->carries++;
}

/* On x86 every store is a release. */
static __always_inline void btl_release(__u64 *lock)
{
#ifdef __TARGET_ARCH_x86
	asm volatile("" : : : "memory");
	*(volatile __u64 *)lock = 0;
#else
	__sync_lock_test_and_set(lock, 0);
#endif
}

/* Returns 0 if the array has no such cell, or another update on this CPU has it. */
static __always_inline int btl_update_direct(const volatile struct btl_direct *direct,
					     struct btl_writers *writers,
					     volatile struct btl_control *control, __u32 cpu,
					     __u64 kind, __u32 fine, __u64 magnitude)
{
	const __u32 generation = control->generation;
	struct btl_cell *cell;
	__u32 index;

	if (!direct || fine >= direct->buckets)
		return 0;
	index = cpu * direct->stride + direct->first + generation % 2 * direct->buckets + fine;
	cell = bpf_map_lookup_elem(&btl_direct_cells, &index);
	if (!cell || __sync_val_compare_and_swap(&writers->direct, 0, BTL_WRITER(generation)))
		return 0;
	if (control->generation != generation) {
		btl_release(&writers->direct);
		return 0;
	}
	btl_add_to_own(cell, kind, magnitude);
	btl_release(&writers->direct);
	return 1;
}

/* `id` is the start of the whole key. `bits` is the value, in two's complement if `negative`. */
static __always_inline void btl_update(struct btl_aggregate *aggregate,
				       const struct btl_shape *shape,
				       const volatile struct btl_direct *direct, void *cells,
				       void *hot, struct btl_cell_id *id, __u64 bits, int negative)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	const __u64 magnitude = negative ? -bits : bits;
	volatile struct btl_control *control = btl_control_block();
	struct btl_writers *writers = bpf_map_lookup_elem(&btl_writers, &cpu);
	struct btl_cell *cell;
	__u64 announced;
	int error = 0;

	if (!control || !writers)
		return;
	id->fine = negative ? BTL_NEGATIVE : 0;
	if (shape->kind == BTL_HIST || shape->kind == BTL_LINEAR_HIST)
		id->fine |= btl_fine_bucket(magnitude);
	if (shape->kind == BTL_LINEAR_HIST)
		id->linear = btl_linear_bucket(shape, bits, negative);
	if (btl_update_direct(direct, writers, control, cpu, shape->kind, id->fine, magnitude))
		return;

	announced = btl_begin_update(writers, control, id);
	cell = btl_find_cell(aggregate, cells, hot, id, cpu, &error);
	if (!cell) {
		btl_count_lost(aggregate, error);
	} else if (!btl_add_value(cell, shape->kind, magnitude)) {
		btl_count_lost(aggregate, 0);
	} else if (!((__sync_fetch_and_add(&cell->count, 1) + 1) % BTL_HITS_TO_HEAT) && !id->cpu) {
		id->cpu = cpu + 1;
		btl_add_cell(hot, id);
	}
	btl_add_ordered(&writers->busy, -announced);
}
