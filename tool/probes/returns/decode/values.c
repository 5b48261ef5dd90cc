#include "probes/returns/decode/values.h"

#define MAX_DEPTH 6
#define RANGE_CHECK_DISTANCE 16 /* in instructions */

static struct known_value evaluate(const struct instruction *instruction,
				   const struct instruction *first, u32 depth);

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH. */
static struct known_value register_before(u8 number, const struct instruction *instruction,
					  const struct instruction *first, u32 depth)
{
	if (number == NO_REGISTER)
		return (struct known_value){ .kind = VALUE_EXACT };
	while (depth < MAX_DEPTH && instruction > first) {
		if ((--instruction)->result == number)
			return evaluate(instruction, first, depth + 1);
		if (instruction->written >> number & 1)
			break;
	}
	return (struct known_value){ .kind = VALUE_UNKNOWN };
}

static struct known_value add(struct known_value a, struct known_value b)
{
	struct known_value sum = a.kind == VALUE_ENTRY || b.kind == VALUE_EXACT ? a : b;

	sum.constant = a.constant + b.constant;
	if (sum.kind == VALUE_ENTRY)
		return sum;
	if ((a.kind != VALUE_EXACT || a.constant) && (b.kind != VALUE_EXACT || b.constant) &&
	    (a.kind != VALUE_EXACT || b.kind != VALUE_EXACT))
		sum.kind = VALUE_UNKNOWN;
	return sum;
}

static struct known_value load(const struct expression *expression, struct known_value base,
			       struct known_value index)
{
	struct known_value loaded = {
		.kind = VALUE_ENTRY,
		.memory = expression->constant,
		.size = expression->load_size,
		.is_signed = expression->is_signed,
	};

	if (!expression->index)
		loaded.kind = base.kind == VALUE_EXACT ? VALUE_SLOT : VALUE_MEMBER;
	if (base.kind == VALUE_EXACT)
		loaded.memory += base.constant;
	else if (index.kind == VALUE_EXACT && !expression->shift)
		loaded.memory += index.constant;
	return loaded;
}

static struct known_value evaluate(const struct instruction *instruction,
				   const struct instruction *first, u32 depth)
{
	const struct expression *expression = &instruction->value;
	const struct known_value base =
		register_before(expression->base, instruction, first, depth);
	struct known_value index = register_before(expression->index, instruction, first, depth);

	if (expression->load_size)
		return add(load(expression, base, index),
			   register_before(expression->addend, instruction, first, depth));
	if (index.kind == VALUE_ENTRY) {
		index.shift += expression->shift;
		index.is_signed |= expression->is_signed;
	} else if (expression->shift) {
		index = (struct known_value){ .kind = VALUE_UNKNOWN };
	}
	return add(add(base, index),
		   (struct known_value){ .kind = VALUE_EXACT, .constant = expression->constant });
}
/* NOLINTEND(misc-no-recursion) */

struct known_value value_of(const struct instruction *instruction, const struct instruction *first)
{
	if (!instruction->has_value)
		return (struct known_value){ .kind = VALUE_UNKNOWN };
	return evaluate(instruction, first, 0);
}

u32 cases_before(const struct instruction *jump, const struct instruction *first)
{
	for (const struct instruction *at = jump; at > first && jump - at < RANGE_CHECK_DISTANCE;) {
		if ((--at)->cases)
			return at->cases;
		if (at->flow == FLOW_JUMP || at->flow == FLOW_RETURN)
			break;
	}
	return 0;
}

bool follows_epilogue(const struct instruction *jump, const struct instruction *first)
{
	while (jump > first && (--jump)->flow == FLOW_NEXT)
		if (jump->releases_stack)
			return true;
	return false;
}
