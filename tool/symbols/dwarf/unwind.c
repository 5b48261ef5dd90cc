#include "symbols/dwarf/unwind.h"

#include "base/containers/cursor.h"
#include "records/stream/catalog.h"

struct unwind_arch {
	u8 sampled_pc;			 /* by perf's numbers */
	u8 sampled_as[UNWIND_REGISTERS]; /* perf's number for each of DWARF's */
	u8 count;			 /* of those */
	u8 stack_pointer, frame_pointer; /* by DWARF's numbers */
	u8 link_register;		 /* or 0, if a call pushes the return address */
	u64 address_mask;		 /* removes a pointer's signature */
};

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

bool unwind_register(const struct unwind *unwind, u64 number, u64 *value)
{
	if (number >= UNWIND_REGISTERS || !(unwind->known >> number & 1))
		return false;
	*value = unwind->registers[number];
	return true;
}

u64 unwind_frame_pointer(const struct unwind *unwind)
{
	u64 value;

	return unwind_register(unwind, unwind->arch->frame_pointer, &value) ? value : 0;
}

bool unwind_load(const struct unwind *unwind, u64 address, u64 *value)
{
	const u64 offset = address - unwind->stack_start;

	if (unwind->stack_size < sizeof(u64) || offset > unwind->stack_size - sizeof(u64))
		return false;
	*value = load_u64(unwind->stack + offset);
	return true;
}

bool unwind_start(struct unwind *unwind, const struct unwind_arch *arch,
		  const struct record *sample)
{
	u64 sampled[64];
	u64 mask;

	if (!arch || !sample->user_regs)
		return false;
	mask = sample->event->attr.sample_regs_user;
	if (!(mask >> arch->sampled_pc & 1))
		return false;
	for (u64 rest = mask, i = 0; rest; rest &= rest - 1)
		sampled[__builtin_ctzll(rest)] = sample->user_regs[i++];
	unwind->arch = arch;
	unwind->pc = sampled[arch->sampled_pc];
	unwind->after_call = false;
	unwind->known = 0;
	for (u32 number = 0; number < arch->count; number++)
		if (mask >> arch->sampled_as[number] & 1)
			set_register(unwind, number, sampled[arch->sampled_as[number]]);
	unwind->stack = sample->user_stack;
	unwind->stack_size = sample->user_stack_size;
	return unwind_register(unwind, arch->stack_pointer, &unwind->stack_start);
}

static bool find_value(const struct unwind *unwind, const struct cfi_value *how, u64 frame,
		       u64 *value)
{
	*value = frame;
	if (how->expression ? !unwind_evaluate(unwind, how->expression, how->length, frame, value) :
			      how->base != CFI_FRAME && !unwind_register(unwind, how->base, value))
		return false;
	*value += how->offset;
	return !how->in_memory || unwind_load(unwind, *value, value);
}

/*
 * A caller's frame must lie higher on the stack, or the unwind has gone wrong. Only the leaf may
 * have an empty frame.
 */
static bool move_to(struct unwind *unwind, u64 pc, u64 stack_pointer, bool after_call)
{
	const u32 number = unwind->arch->stack_pointer;

	if (stack_pointer < unwind->registers[number] + unwind->after_call)
		return false;
	set_register(unwind, number, stack_pointer);
	unwind->pc = pc & unwind->arch->address_mask;
	unwind->after_call = after_call;
	return unwind->pc;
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
			/*
			 * Otherwise an epilogue has already popped it, which CFI does not record.
			 */
			unwind->known &= ~(1U << saved->target);
		}
	}
	return unwind_register(unwind, rule->return_register, &pc) &&
	       move_to(unwind, pc, frame, !rule->is_signal);
}

bool unwind_by_frame_pointer(struct unwind *unwind)
{
	const u32 number = unwind->arch->frame_pointer;
	u64 record, callers_record, pc;

	if (!unwind_register(unwind, number, &record) ||
	    !unwind_load(unwind, record, &callers_record) ||
	    !unwind_load(unwind, record + sizeof(u64), &pc))
		return false;
	set_register(unwind, number, callers_record);
	return move_to(unwind, pc, record + 2 * sizeof(u64), true);
}

bool unwind_from_entry(struct unwind *unwind)
{
	const u64 top = unwind->registers[unwind->arch->stack_pointer];
	u64 pc;

	if (unwind->arch->link_register)
		return unwind_register(unwind, unwind->arch->link_register, &pc) &&
		       move_to(unwind, pc, top, true);
	return unwind_load(unwind, top, &pc) && move_to(unwind, pc, top + sizeof(u64), true);
}

bool unwind_has_own_frame(const struct unwind *unwind, const struct cfi_rule *rule)
{
	return !rule->frame.expression && rule->frame.base == unwind->arch->frame_pointer;
}
