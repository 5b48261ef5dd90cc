#include "capture/stacks/intake.h"

#include "capture/stacks/copier.h"
#include "capture/stacks/copy.h"
#include "kernel/events/saved_registers.h"

struct pending_copy {
	u32 tid;
	bool is_fresh;
	struct copy_parts parts;
};

static struct stack_copy *head_of(const struct copy_parts *copy)
{
	return (struct stack_copy *)copy->start.data;
}

static size_t size_of(const struct copy_parts *copy)
{
	return ROUND_UP(copy->start.size + copy->rest_size, 8);
}

static void start_copy(struct copy_parts *copy, u64 address_space, u8 flags)
{
	copy->start.size = copy->rest_size = 0;
	out_reserve(&copy->start, sizeof(struct stack_copy));
	copy->start.size = sizeof(struct stack_copy);
	*head_of(copy) = (struct stack_copy){ .address_space = address_space, .flags = flags };
}

static u64 *room_for_registers(struct copy_parts *copy)
{
	u64 *room = (u64 *)out_reserve(&copy->start, COPY_REGISTERS * sizeof(u64));

	copy->start.size += COPY_REGISTERS * sizeof(u64);
	head_of(copy)->has_registers = true;
	return room;
}

static void add_saved_registers(struct copy_parts *copy, const void *saved)
{
	u64 *to = room_for_registers(copy);

#pragma GCC unroll 64
	for (u32 number = 0; number < 64; number++)
		if (ALL_REGISTERS >> number & 1)
			*to++ = saved_register(saved, number);
}

static void join_parts(struct copy_parts *copy)
{
	out_bytes(&copy->start, copy->rest, copy->rest_size);
	copy->rest_size = 0;
}

static void add_bytes(struct copy_parts *copy, const void *bytes, u32 size)
{
	join_parts(copy);
	copy->rest = bytes;
	copy->rest_size = size;
	head_of(copy)->size += size;
}

static void add_returns(struct copy_parts *copy, const void *returns, u32 size)
{
	join_parts(copy);
	out_repeat(&copy->start, 0, -copy->start.size % 8);
	out_bytes(&copy->start, returns, size);
	head_of(copy)->return_count = size / sizeof(struct diverted_return);
}

/* One for each enum btl_copy_user. */
static inline struct pending_copy *pending_on(struct stack_intake *intake, u32 cpu)
{
	while (unlikely(intake->pending.count < (cpu + 1ULL) * BTL_COPY_USERS))
		vec_push(&intake->pending, (struct pending_copy){});
	return &intake->pending.items[(size_t)cpu * BTL_COPY_USERS];
}

/* A struct btl_piece as it lies in a sample, whose raw data starts half a word in. */
struct __attribute__((packed, aligned(4))) raw_piece {
	struct btl_piece is;
};

static void start_pending(struct pending_copy *pending, const struct raw_piece *piece, u32 tid)
{
	const void *saved = (const u8 *)piece + offsetof(struct btl_piece, registers);

	pending->tid = tid;
	pending->is_fresh = !saved_registers_are_32_bit(saved);
	start_copy(&pending->parts, piece->is.address_space, piece->is.flags);
	add_saved_registers(&pending->parts, saved);
}

static void take_piece(struct stack_intake *intake, const struct sample_start *sample, u32 cpu)
{
	struct cursor raw = cursor_over(sample + 1, sample->header.size - sizeof(*sample));
	struct pending_copy *pending;
	const struct raw_piece *piece;
	const void *bytes;

	cursor_u32(&raw);
	piece = cursor_take(&raw, sizeof(*piece));
	bytes = cursor_take(&raw, piece ? piece->is.size : 0);
	if (raw.failed || piece->is.user >= BTL_COPY_USERS)
		return;
	pending = pending_on(intake, cpu) + piece->is.user;
	if (!piece->is.offset && !(piece->is.flags & BTL_PIECE_RETURNS))
		start_pending(pending, piece, sample->tid);
	if (!pending->is_fresh || pending->tid != sample->tid ||
	    head_of(&pending->parts)->return_count)
		return;
	if (piece->is.flags & BTL_PIECE_RETURNS)
		add_returns(&pending->parts, bytes, piece->is.size);
	else if (piece->is.offset == head_of(&pending->parts)->size)
		add_bytes(&pending->parts, bytes, piece->is.size);
}

/* Moves the registers and the stack out of a sample, and leaves the room that was not used. */
static const struct perf_event_header *split(struct stack_intake *intake, u64 fields,
					     const struct perf_event_header *header)
{
	struct cursor rest = cursor_over(header + 1, header->size - sizeof(*header));
	const void *registers = NULL, *bytes = NULL;
	u64 abi, size;

	cursor_take_array(&rest, __builtin_popcountll(fields & LEADING_FIELDS), sizeof(u64));
	cursor_take_array(&rest, cursor_u64(&rest), sizeof(u64));
	if (fields & PERF_SAMPLE_RAW)
		cursor_take(&rest, cursor_u32(&rest));
	if (rest.failed)
		return header;
	intake->sample.size = 0;
	out_bytes(&intake->sample, header, rest.at - (const u8 *)header);
	if ((abi = cursor_u64(&rest)))
		registers = cursor_take_array(&rest, COPY_REGISTERS, sizeof(u64));
	if ((size = cursor_u64(&rest))) {
		const u64 room = size;

		bytes = cursor_take(&rest, room);
		size = cursor_u64(&rest);
		size = MIN(size, room);
	}
	if (!rest.failed && abi == PERF_SAMPLE_REGS_ABI_64) {
		memcpy(room_for_registers(&intake->own), registers, COPY_REGISTERS * sizeof(u64));
		add_bytes(&intake->own, bytes, size);
	}
	out_bytes(&intake->sample, rest.at, cursor_left(&rest));
	((struct perf_event_header *)intake->sample.data)->size = intake->sample.size;
	return (const void *)intake->sample.data;
}

/* ring_next() prefetches one line for each record, and these have many. */
static void look_ahead(const struct perf_event_header *header)
{
	const u8 *start = (const u8 *)header, *end = start + header->size;

	/* The kernel tells at the very end how much of a copy it has filled. */
	__builtin_prefetch(end - sizeof(u64));
	start += header->size > RING_LOOK_AHEAD ? 0 : RING_LOOK_AHEAD;
	for (u32 at = CACHE_LINE; at < MIN(header->size, 2 * RING_LOOK_AHEAD); at += CACHE_LINE)
		__builtin_prefetch(start + at);
}

const struct perf_event_header *stack_intake_take(struct stack_intake *intake,
						  const struct source *source,
						  const struct perf_event_header *header, u32 cpu)
{
	const struct sample_start *sample = (const void *)header;
	const u32 user = source->role == ROLE_OUTPUT ? BTL_FOR_EVENT :
			 source->attr.context_switch ? BTL_FOR_SWITCH :
						       BTL_FOR_SAMPLE;
	struct pending_copy *pending;

	look_ahead(header);
	if (source->stacks == STACKS_IN_PIECES) {
		take_piece(intake, sample, cpu);
		return NULL;
	}
	start_copy(&intake->own, 0, 0);
	intake->copy = &intake->own;
	if (source->stacks == STACKS_BY_KERNEL)
		return split(intake, source->attr.sample_type, header);
	pending = pending_on(intake, cpu) + user;
	if (pending->is_fresh && pending->tid == sample->tid) {
		pending->is_fresh = false;
		intake->copy = &pending->parts;
	}
	return header;
}

void stack_intake_supply(struct stack_intake *intake, const u64 *saved_registers, const void *bytes,
			 u32 size)
{
	start_copy(&intake->own, 0, 0);
	intake->copy = &intake->own;
	if (!saved_registers || saved_registers_are_32_bit(saved_registers))
		return;
	add_saved_registers(&intake->own, saved_registers);
	add_bytes(&intake->own, bytes, size);
}

void *stack_intake_reserve(const struct stack_intake *intake, struct order *order, u64 time,
			   size_t size)
{
	const struct copy_parts *copy = intake->copy;
	u8 *room = order_reserve(order, time, size + size_of(copy));
	u8 *to = mempcpy(room + size, copy->start.data, copy->start.size);

	if (copy->rest_size)
		memcpy(to, copy->rest, copy->rest_size);
	return room;
}

void stack_intake_add_uncounted(const struct stack_intake *intake, struct order *order,
				const struct sample_start *sample)
{
	const struct record_origin origin = { sample->time, sample->pid, sample->tid, sample->cpu };
	const u64 *chain = (const u64 *)(sample + 1) + 1;
	const size_t chain_size = chain[-1] * sizeof(u64);
	const u32 raw_size = load_u32(chain + chain[-1]);
	const struct uncounted_sample body = { chain[-1], ROUND_UP(raw_size, 8) };
	const size_t size = sizeof(body) + chain_size + body.key_size;
	const struct private_head head =
		private_head(PRIVATE_UNCOUNTED, origin, size + size_of(intake->copy));
	u8 *to = stack_intake_reserve(intake, order, sample->time, sizeof(head) + size);

	to = mempcpy(to, &head, sizeof(head));
	to = mempcpy(to, &body, sizeof(body));
	to = mempcpy(to, chain, chain_size);
	memcpy(to, (const u8 *)chain + chain_size + sizeof(raw_size), raw_size);
}

void stack_intake_leave_ring(struct stack_intake *intake, u32 cpu)
{
	struct pending_copy *pending = pending_on(intake, cpu);

	for (u32 user = 0; user < BTL_COPY_USERS; user++)
		if (pending[user].is_fresh)
			join_parts(&pending[user].parts);
}

void stack_intake_forget(struct stack_intake *intake, u32 cpu)
{
	struct pending_copy *pending = pending_on(intake, cpu);

	for (u32 user = 0; user < BTL_COPY_USERS; user++)
		pending[user].is_fresh = false;
}

void stack_intake_free(struct stack_intake *intake)
{
	vec_for_each(pending, &intake->pending)
		out_free(&pending->parts.start);
	vec_free(&intake->pending);
	out_free(&intake->own.start);
	out_free(&intake->sample);
}
