/*
 * The DWARF operations that call frame information uses: in PLTs, signal frames, realigned stacks
 * and hand-written cryptography. libdw parses expressions but has no public evaluator.
 */
#include "symbols/dwarf/unwind.h"

#include <dwarf.h>

#define DEPTH_MAX 16

struct operands {
	u64 items[DEPTH_MAX];
	u32 depth;
	bool failed;
};

static void push(struct operands *stack, u64 value)
{
	if (stack->depth == DEPTH_MAX)
		stack->failed = true;
	else
		stack->items[stack->depth++] = value;
}

static u64 peek(struct operands *stack, u32 below_top)
{
	stack->failed |= below_top >= stack->depth;
	return stack->failed ? 0 : stack->items[stack->depth - 1 - below_top];
}

static u64 pop(struct operands *stack)
{
	const u64 top = peek(stack, 0);

	stack->depth -= !stack->failed;
	return top;
}

static u64 combine(struct operands *stack, u8 operation)
{
	const u64 right = pop(stack);
	const u64 left = pop(stack);

	switch (operation) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_ge:
		return (s64)left >= (s64)right;
	case DW_OP_lt:
		return (s64)left < (s64)right;
	default:
		stack->failed = true;
		return 0;
	}
}

/* The value that an operation pushes. */
static u64 result_of(const struct unwind *unwind, const Dwarf_Op *op, u64 frame,
		     struct operands *stack)
{
	u64 value = 0;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return op->atom - DW_OP_lit0;
	case DW_OP_const1u ... DW_OP_consts:
		return op->number;
	case DW_OP_breg0 ... DW_OP_breg31:
		stack->failed |= !unwind_register(unwind, op->atom - DW_OP_breg0, &value);
		return value + op->number;
	case DW_OP_bregx:
		stack->failed |= !unwind_register(unwind, op->number, &value);
		return value + op->number2;
	case DW_OP_call_frame_cfa:
		return frame;
	case DW_OP_deref:
		if (!unwind_load(unwind, pop(stack), &value))
			stack->failed = true;
		return value;
	case DW_OP_plus_uconst:
		return pop(stack) + op->number;
	case DW_OP_dup:
		return peek(stack, 0);
	case DW_OP_over:
		return peek(stack, 1);
	default:
		return combine(stack, op->atom);
	}
}

bool unwind_evaluate(const struct unwind *unwind, const Dwarf_Op *ops, u32 length, u64 frame,
		     u64 *value)
{
	struct operands stack = {};

	for (const Dwarf_Op *op = ops; op < ops + length && !stack.failed; op++) {
		if (op->atom == DW_OP_drop)
			pop(&stack);
		else
			push(&stack, result_of(unwind, op, frame, &stack));
	}
	*value = pop(&stack);
	return !stack.failed;
}
