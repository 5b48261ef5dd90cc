/*
 * The DWARF operations that call frame information uses: in PLTs, signal frames, realigned stacks
 * and hand-written cryptography. None of them jumps.
 */
#include "symbols/dwarf/unwind.h"

#include <dwarf.h>

#include "symbols/cfi/leb128.h"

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

static u64 read_constant(struct cursor *code, u8 operation)
{
	switch (operation) {
	case DW_OP_const1u:
		return cursor_u8(code);
	case DW_OP_const1s:
		return (s8)cursor_u8(code);
	case DW_OP_const2u:
		return cursor_u16(code);
	case DW_OP_const2s:
		return (s16)cursor_u16(code);
	case DW_OP_const4u:
		return cursor_u32(code);
	case DW_OP_const4s:
		return (s32)cursor_u32(code);
	case DW_OP_constu:
		return cursor_uleb(code);
	case DW_OP_consts:
		return cursor_sleb(code);
	default:
		return cursor_u64(code);
	}
}

/* The value that an operation pushes. Its operands are next in `code`. */
static u64 result_of(const struct unwind *unwind, u8 operation, struct cursor *code,
		     struct operands *stack)
{
	u64 value = 0;

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return operation - DW_OP_lit0;
	case DW_OP_const1u ... DW_OP_consts:
		return read_constant(code, operation);
	case DW_OP_breg0 ... DW_OP_breg31:
		stack->failed |= !unwind_register(unwind, operation - DW_OP_breg0, &value);
		return value + cursor_sleb(code);
	case DW_OP_bregx:
		stack->failed |= !unwind_register(unwind, cursor_uleb(code), &value);
		return value + cursor_sleb(code);
	case DW_OP_deref:
		if (!unwind_load(unwind, pop(stack), &value))
			stack->failed = true;
		return value;
	case DW_OP_plus_uconst:
		return pop(stack) + cursor_uleb(code);
	case DW_OP_dup:
		return peek(stack, 0);
	case DW_OP_over:
		return peek(stack, 1);
	default:
		return combine(stack, operation);
	}
}

bool unwind_evaluate(const struct unwind *unwind, struct cursor code, u64 frame, u64 *value)
{
	struct operands stack = { .items = { frame }, .depth = !!frame };

	while (cursor_left(&code) && !stack.failed) {
		const u8 operation = cursor_u8(&code);

		if (operation == DW_OP_drop)
			pop(&stack);
		else
			push(&stack, result_of(unwind, operation, &code, &stack));
	}
	*value = pop(&stack);
	return !stack.failed && !code.failed;
}
