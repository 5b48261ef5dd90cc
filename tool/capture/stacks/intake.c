#include "capture/stacks/intake.h"

#include "base/alloc.h"
#include "capture/stacks/copier.h"
#include "capture/stacks/copy.h"
#include "kernel/events/saved_registers.h"

struct pending {
	u32 tid;
	bool is_fresh;
	struct out copy; /* a struct stack_copy */
};

static struct stack_copy *copy_in(const struct out *out)
{
	return (struct stack_copy *)out->data;
}

static void start_copy(struct out *out, const struct stack_copy *head)
{
	out->size = 0;
	out_object(out, *head);
}

static void add_registers(struct out *out, const u64 *saved)
{
	u64 *to = (u64 *)out_reserve(out, COPY_REGISTERS * sizeof(u64));

	for (u64 left = ALL_REGISTERS; left; left &= left - 1)
		*to++ = saved_register(saved, __builtin_ctzll(left));
	out->size += COPY_REGISTERS * sizeof(u64);
	copy_in(out)->has_registers = true;
}

static void add_bytes(struct out *out, const void *bytes, u32 size)
{
	/* Only the last piece's size may be odd. */
	out->size -= -copy_in(out)->size % 8;
	out_bytes(out, bytes, size);
	copy_in(out)->size += size;
	out_repeat(out, 0, -copy_in(out)->size % 8);
}

static u64 key_of(u32 cpu, u32 user)
{
	return (u64)cpu * BTL_COPY_USERS + user;
}

static void start_pending(struct pending *pending, const struct btl_piece *piece, u32 tid)
{
	pending->tid = tid;
	pending->is_fresh = !saved_registers_are_32_bit(piece->registers);
	start_copy(&pending->copy, &(struct stack_copy){ .address_space = piece->address_space,
							 .flags = piece->flags });
	add_registers(&pending->copy, piece->registers);
}

static void take_piece(struct stack_intake *intake, const struct sample_start *sample, u32 cpu)
{
	struct cursor raw = cursor_over(sample + 1, sample->header.size - sizeof(*sample));
	struct pending *pending;
	struct btl_piece piece;
	const void *bytes;

	cursor_u32(&raw);
	cursor_copy(&raw, &piece, sizeof(piece));
	bytes = cursor_take(&raw, piece.size);
	if (raw.failed || piece.user >= BTL_COPY_USERS)
		return;
	pending = table_get(&intake->pending, key_of(cpu, piece.user));
	if (!pending)
		table_put(&intake->pending, key_of(cpu, piece.user), pending = NEW(struct pending));
	if (!piece.offset && !(piece.flags & BTL_PIECE_RETURNS))
		start_pending(pending, &piece, sample->tid);
	if (!pending->is_fresh || pending->tid != sample->tid ||
	    copy_in(&pending->copy)->return_count)
		return;
	if (piece.flags & BTL_PIECE_RETURNS) {
		copy_in(&pending->copy)->return_count = piece.size / sizeof(struct diverted_return);
		out_bytes(&pending->copy, bytes, piece.size - piece.size % 8);
	} else if (piece.offset == copy_in(&pending->copy)->size) {
		add_bytes(&pending->copy, bytes, piece.size);
	}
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
		copy_in(&intake->own)->has_registers = true;
		out_bytes(&intake->own, registers, COPY_REGISTERS * sizeof(u64));
		add_bytes(&intake->own, bytes, size);
	}
	out_bytes(&intake->sample, rest.at, cursor_left(&rest));
	((struct perf_event_header *)intake->sample.data)->size = intake->sample.size;
	return (const void *)intake->sample.data;
}

const struct perf_event_header *stack_intake_take(struct stack_intake *intake,
						  const struct source *source,
						  const struct perf_event_header *header, u32 cpu)
{
	const struct sample_start *sample = (const void *)header;
	const u32 user = source->role == ROLE_OUTPUT ? BTL_FOR_EVENT :
			 source->attr.context_switch ? BTL_FOR_SWITCH :
						       BTL_FOR_SAMPLE;
	struct pending *pending;

	if (source->stacks == STACKS_IN_PIECES) {
		take_piece(intake, sample, cpu);
		return NULL;
	}
	start_copy(&intake->own, &(struct stack_copy){});
	intake->copy = &intake->own;
	if (source->stacks == STACKS_BY_KERNEL)
		return split(intake, source->attr.sample_type, header);
	pending = table_get(&intake->pending, key_of(cpu, user));
	if (pending && pending->is_fresh && pending->tid == sample->tid) {
		pending->is_fresh = false;
		intake->copy = &pending->copy;
	}
	return header;
}

void stack_intake_supply(struct stack_intake *intake, const u64 *saved_registers, const void *bytes,
			 u32 size)
{
	start_copy(&intake->own, &(struct stack_copy){});
	intake->copy = &intake->own;
	if (!saved_registers || saved_registers_are_32_bit(saved_registers))
		return;
	add_registers(&intake->own, saved_registers);
	add_bytes(&intake->own, bytes, size);
}

void *stack_intake_reserve(const struct stack_intake *intake, struct order *order, u64 time,
			   size_t size)
{
	u8 *room = order_reserve(order, time, size + intake->copy->size);

	memcpy(room + size, intake->copy->data, intake->copy->size);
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
		private_head(PRIVATE_UNCOUNTED, origin, size + intake->copy->size);
	u8 *to = stack_intake_reserve(intake, order, sample->time, sizeof(head) + size);

	to = mempcpy(to, &head, sizeof(head));
	to = mempcpy(to, &body, sizeof(body));
	to = mempcpy(to, chain, chain_size);
	memcpy(to, (const u8 *)chain + chain_size + sizeof(raw_size), raw_size);
}

void stack_intake_forget(struct stack_intake *intake, u32 cpu)
{
	for (u32 user = 0; user < BTL_COPY_USERS; user++) {
		struct pending *pending = table_get(&intake->pending, key_of(cpu, user));

		if (pending)
			pending->is_fresh = false;
	}
}

static void free_pending(void *value)
{
	out_free(&((struct pending *)value)->copy);
	free(value);
}

void stack_intake_free(struct stack_intake *intake)
{
	table_free(&intake->pending, free_pending);
	out_free(&intake->sample);
	out_free(&intake->own);
}
