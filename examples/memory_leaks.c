/*
 * Memory that was allocated during the run and never freed, by stack and by size.
 *
 *	bpftrace-lite run memory_leaks --top 10 --duration 60s --set min_age_ms=10000 -p PID
 *	bpftrace-lite run memory_leaks -D ALLOCATOR=libjemalloc -p PID
 *
 * Each malloc() and free() then takes microseconds. These stacks need frame pointers. Without
 * those, take the size that leaks and get the whole stacks that allocate it:
 *
 *	bpftrace-lite run memory_leaks --set show_size=48 -g -p PID
 */
#include <bpftrace-lite/toolkit.h>

#ifndef ALLOCATOR
#define ALLOCATOR libc
#endif
#define SECTION(kind, file, function) SEC(kind "/" #file ":" function)
#define PROBE(kind, file, function) SECTION(kind, file, function)

struct place {
	comm_t comm;
	callstack_t stack;
};

/* Neither a reused pid nor an exec may make two blocks one. */
struct address {
	u64 process_start, execs, pointer;
};

struct block {
	u64 size, time;
	struct place place;
};

/* What realloc() was given, and keeps if it fails. */
struct old_block {
	u64 pointer;
	struct block block;
};

PARAM(u64, min_age_ms, 0);
PARAM(u64, show_size, 0);
PER_THREAD(requests, struct block);
PER_THREAD(old_blocks, struct old_block);
PER_THREAD(result_places, void *);
TABLE(blocks, struct address, struct block, 1 << 20);
SUM(unfreed_bytes, struct place);
SUM(by_size_bytes, u64);
EVENT(allocation, { u64 size; });

static __always_inline struct address address_of(u64 pointer)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return (struct address){ BPF_CORE_READ(task, group_leader, start_time),
				 BPF_CORE_READ(task, self_exec_id), pointer };
}

static int asked(void *ctx, u64 size)
{
	struct block *request = per_thread(requests);

	/* These functions call one another, and the outermost has the stack that matters. */
	if (!request || request->time)
		return 0;
	*request = (struct block){ size, bpf_ktime_get_ns(), { comm(), user_stack() } };
	if (show_size && size == show_size)
		emit(allocation, .size = size);
	return 0;
}

static int given(u64 pointer)
{
	struct block *request = per_thread(requests);
	const struct address address = address_of(pointer);

	if (!request || !request->time)
		return 0;
	if (pointer)
		table_put(blocks, &address, request);
	request->time = 0;
	return 0;
}

PROBE("entry", ALLOCATOR, "malloc") int ON_ENTRY(enter_malloc, size_t size)
{
	return asked(ctx, size);
}

PROBE("entry", ALLOCATOR, "calloc") int ON_ENTRY(enter_calloc, size_t count, size_t size)
{
	return asked(ctx, count * size);
}

PROBE("entry", ALLOCATOR, "aligned_alloc") int ON_ENTRY(enter_aligned, size_t to, size_t size)
{
	return asked(ctx, size);
}

PROBE("entry", ALLOCATOR, "memalign") int ON_ENTRY(enter_memalign, size_t to, size_t size)
{
	return asked(ctx, size);
}

#define RETURNS_BLOCK(function)                                                            \
	PROBE("return", ALLOCATOR, #function) int ON_RETURN(leave_##function, u64 pointer) \
	{                                                                                  \
		return given(pointer);                                                     \
	}                                                                                  \
	_Static_assert(1, "takes the semicolon")

RETURNS_BLOCK(malloc);
RETURNS_BLOCK(calloc);
RETURNS_BLOCK(aligned_alloc);
RETURNS_BLOCK(memalign);

/* The old block goes now: by the return, another thread may have its address. */
PROBE("entry", ALLOCATOR, "realloc") int ON_ENTRY(enter_realloc, u64 pointer, size_t size)
{
	struct old_block *old = per_thread(old_blocks);
	const struct address address = address_of(pointer);

	/* With a size of 0, NULL is no failure. */
	if (old)
		old->pointer = table_take(blocks, &address, &old->block) && size ? pointer : 0;
	return asked(ctx, size);
}

PROBE("return", ALLOCATOR, "realloc") int ON_RETURN(leave_realloc, u64 pointer)
{
	struct old_block *old = per_thread(old_blocks);

	if (old && old->pointer && !pointer) {
		const struct address address = address_of(old->pointer);

		table_put(blocks, &address, &old->block);
	}
	return given(pointer);
}

PROBE("entry", ALLOCATOR, "posix_memalign")
int ON_ENTRY(enter_posix, void *place, size_t to, size_t size)
{
	void **kept = per_thread(result_places);

	if (kept)
		*kept = place;
	return asked(ctx, size);
}

PROBE("return", ALLOCATOR, "posix_memalign") int ON_RETURN(leave_posix, int error)
{
	void **place = per_thread(result_places);
	u64 pointer = 0;

	if (place && !error)
		bpf_probe_read_user(&pointer, sizeof(pointer), *place);
	return given(pointer);
}

PROBE("entry", ALLOCATOR, "free") int ON_ENTRY(enter_free, u64 pointer)
{
	const struct address address = address_of(pointer);

	bpf_map_delete_elem(&blocks, &address);
	return 0;
}

static long report(void *map, struct address *address, struct block *block, u64 *latest)
{
	if (block->time <= *latest) {
		sum(unfreed_bytes, block->size, block->place);
		sum(by_size_bytes, block->size, block->size);
	}
	return 0;
}

END(report_all)
{
	const u64 now = bpf_ktime_get_ns(), age = min_age_ms * 1000000;
	u64 latest = now > age ? now - age : 0;

	bpf_for_each_map_elem(&blocks, report, &latest, 0);
}
