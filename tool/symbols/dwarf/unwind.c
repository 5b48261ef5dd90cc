#include "symbols/dwarf/unwind.h"

#include "records/stream/catalog.h"

/* Where arm64's struct rt_sigframe has x0 to x30, sp and pc. */
#define ARM64_SIGNAL_REGISTERS 312

static const struct unwind_arch x86_64 = {
	.sampled_pc = 8,
	.sampled_as = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	.count = 17,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.address_mask = UINT64_MAX,
};

static const struct unwind_arch arm64 = {
	.sampled_pc = 32,
	.sampled_as = { 0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10, 11, 12, 13, 14, 15,
			16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
	.count = 32,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.link_register = 30,
	.address_mask = (1ULL << 48) - 1,
};

const struct unwind_arch *unwind_arch_named(const char *name)
{
	if (!strcmp(name, "x86_64"))
		return &x86_64;
	return !strcmp(name, "aarch64") || !strcmp(name, "arm64") ? &arm64 : NULL;
}

static void set_register(struct unwind *unwind, u32 number, u64 value)
{
	unwind->registers[number] = value;
	unwind->known |= 1U << number;
}

bool unwind_find_places(struct register_places *places, const struct unwind_arch *arch, u64 mask)
{
	u8 by_perf_number[64] = {};
	u32 known = 0;

	if (!arch || !(mask >> arch->sampled_pc & 1))
		return false;
	for (u64 rest = mask, place = 0; rest; rest &= rest - 1)
		by_perf_number[__builtin_ctzll(rest)] = place++;
	places->pc = by_perf_number[arch->sampled_pc];
	for (u32 number = 0; number < arch->count; number++) {
		places->of[number] = by_perf_number[arch->sampled_as[number]];
		known |= (u32)(mask >> arch->sampled_as[number] & 1) << number;
	}
	places->known = known;
	return known >> arch->stack_pointer & 1;
}

void unwind_start(struct unwind *unwind, const struct unwind_arch *arch,
		  const struct register_places *places, const u64 *registers, const u8 *stack,
		  size_t stack_size)
{
	unwind->arch = arch;
	unwind->pc = registers[places->pc];
	unwind->after_call = false;
	unwind->known = places->known;
	for (u32 number = 0, count = arch->count; number < count; number++)
		unwind->registers[number] = registers[places->of[number]];
	unwind->stack = stack;
	unwind->stack_start = registers[places->of[arch->stack_pointer]];
	unwind->stack_size = stack_size;
}

bool unwind_start_sample(struct unwind *unwind, const struct unwind_arch *arch,
			 const struct record *sample)
{
	struct register_places places;

	if (!sample->user_regs ||
	    !unwind_find_places(&places, arch, sample->event->attr.sample_regs_user))
		return false;
	unwind_start(unwind, arch, &places, sample->user_regs, sample->user_stack,
		     sample->user_stack_size);
	return true;
}

static bool find_value(const struct unwind *unwind, const struct cfi_value *how, u64 frame,
		       u64 *value)
{
	*value = frame;
	if (how->expression) {
		if (!unwind_evaluate(unwind, cursor_over(how->expression, how->length), frame,
				     value))
			return false;
	} else if (how->base != CFI_FRAME && !unwind_register(unwind, how->base, value)) {
		return false;
	}
	*value += how->offset;
	return !how->in_memory || unwind_load(unwind, *value, value);
}

bool unwind_by_rule(struct unwind *unwind, const struct cfi_rule *rule)
{
	const u32 stack_pointer = unwind->arch->stack_pointer;
	u64 values[UNWIND_REGISTERS];
	u64 frame, pc;
	u32 found = 0;

	if (rule->is_outermost || !find_value(unwind, &rule->frame, 0, &frame))
		return false;
	for (u32 i = 0; i < rule->count; i++)
		found |= (u32)find_value(unwind, &rule->saved[i], frame, &values[i]) << i;
	for (u32 i = 0; i < rule->count; i++) {
		const struct cfi_value *saved = &rule->saved[i];

		if (saved->target == stack_pointer) {
			if (found >> i & 1)
				frame = values[i];
		} else if (found >> i & 1) {
			set_register(unwind, saved->target, values[i]);
		} else if (saved->base != CFI_FRAME ||
			   frame + saved->offset >= unwind->stack_start) {
			/* Otherwise an epilogue has popped it, which CFI does not record. */
			unwind->known &= ~(1U << saved->target);
		}
	}
	return unwind_register(unwind, rule->return_register, &pc) &&
	       unwind_move(unwind, pc, frame, !rule->is_signal);
}

bool unwind_by_frame_pointer(struct unwind *unwind)
{
	const u32 number = unwind->arch->frame_pointer;
	u64 record, callers_record, pc;

	if (!unwind_register(unwind, number, &record) ||
	    !unwind_load(unwind, record, &callers_record) ||
	    !unwind_load(unwind, record + sizeof(u64), &pc))
		return false;
	unwind->known = 0;
	set_register(unwind, number, callers_record);
	return unwind_move(unwind, pc, record + 2 * sizeof(u64), true);
}

bool unwind_from_entry(struct unwind *unwind)
{
	const u64 top = unwind->registers[unwind->arch->stack_pointer];
	u64 pc;

	if (unwind->arch->link_register)
		return unwind_register(unwind, unwind->arch->link_register, &pc) &&
		       unwind_move(unwind, pc, top, true);
	return unwind_load(unwind, top, &pc) && unwind_move(unwind, pc, top + sizeof(u64), true);
}

bool unwind_from_arm64_signal(struct unwind *unwind)
{
	const struct unwind_arch *arch = unwind->arch;
	const u64 start = unwind->registers[arch->stack_pointer] + ARM64_SIGNAL_REGISTERS;
	u64 saved[UNWIND_REGISTERS + 1], link;

	for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
		if (!unwind_load(unwind, start + i * sizeof(u64), &saved[i]))
			return false;
	/* The kernel repeats the link register in a frame record, which marks its frame. */
	if (!unwind_load(unwind, unwind_frame_pointer(unwind) + sizeof(u64), &link) ||
	    link != saved[arch->link_register] || !saved[arch->sampled_pc])
		return false;
	for (u32 number = 0; number < arch->count; number++)
		set_register(unwind, number, saved[number]);
	return unwind_move(unwind, saved[arch->sampled_pc], saved[arch->stack_pointer], false);
}

bool unwind_has_own_frame(const struct unwind *unwind, const struct cfi_rule *rule)
{
	const u8 number = unwind->arch->frame_pointer;
	u64 frame = 0, address;

	if (!rule->frame.expression && rule->frame.base == number)
		return true;
	/* Or it points at where its former value is saved, as in gcc's rules for arm64. */
	find_value(unwind, &rule->frame, 0, &frame);
	for (u32 i = 0; i < rule->count; i++) {
		struct cfi_value slot = rule->saved[i];

		if (slot.target != number || !slot.in_memory)
			continue;
		slot.in_memory = false;
		return find_value(unwind, &slot, frame, &address) &&
		       address == unwind_frame_pointer(unwind);
	}
	return false;
}
