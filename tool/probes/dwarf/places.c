#include "probes/dwarf/places.h"

#include "base/containers/cursor.h"

static const struct location unknown;

struct expression {
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;
	bool is_listed; /* for this very pc, rather than for the whole function */
};

struct location stack_arguments(u16 machine, s64 offset)
{
	struct location location = location_at(X86_SP, offset, sizeof(u64));

	if (machine == EM_AARCH64) {
		location.base = ARM64_SP;
	} else if (machine == EM_386) {
		location.offset += sizeof(u32);
		location.flags = LOCATION_ADDRESS_32;
	} else {
		location.offset += sizeof(u64);
	}
	return location;
}

/* 0 for a register that probes do not get. */
static u8 register_numbered(u16 machine, u64 number)
{
	static const u8 x86_64[] = { X86_AX,  X86_DX,  X86_CX,	X86_BX, X86_SI,	 X86_DI,
				     X86_BP,  X86_SP,  X86_R8,	X86_R9, X86_R10, X86_R11,
				     X86_R12, X86_R13, X86_R14, X86_R15 };
	static const u8 x86_32[] = {
		X86_AX, X86_CX, X86_DX, X86_BX, X86_SP, X86_BP, X86_SI, X86_DI
	};

	if (machine == EM_AARCH64)
		return number <= 31 ? ARM64_X0 + number : 0;
	if (machine == EM_386)
		return number < ARRAY_SIZE(x86_32) ? x86_32[number] : 0;
	return number < ARRAY_SIZE(x86_64) ? x86_64[number] : 0;
}

static bool can_carry_argument(u16 machine, u8 reg)
{
	if (machine == EM_AARCH64)
		return reg < ARM64_X0 + 8;
	if (machine == EM_386)
		return reg == X86_AX || reg == X86_CX || reg == X86_DX;
	return reg >= X86_R9 && reg <= X86_DI && reg != X86_AX;
}

/*
 * Several statements may begin at one pc, and gcc then gives each but the last an empty range. The
 * first is the one that has the parameter as it was passed.
 */
static bool find_expression(Dwarf_Die *parameter, u64 pc, struct expression *expression)
{
	Dwarf_Addr base, start, end;

	if (!dwarf_attr(parameter, DW_AT_location, &expression->attribute))
		return false;
	for (ptrdiff_t next = 0;
	     (next = dwarf_getlocations(&expression->attribute, next, &base, &start, &end,
					&expression->operations, &expression->count)) > 0;) {
		expression->is_listed = end != (Dwarf_Addr)-1;
		if (start == pc || (start < pc && pc < end))
			return true;
	}
	return false;
}

static bool frame_base_is_cfa(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	return function &&
	       !dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &operations,
				  &count) &&
	       count == 1 && operations->atom == DW_OP_call_frame_cfa;
}

static struct location register_place(const Dwarf_Op *operation, u16 machine)
{
	u8 reg = 0;

	if (operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31)
		reg = register_numbered(machine, operation->atom - DW_OP_reg0);
	else if (operation->atom == DW_OP_regx)
		reg = register_numbered(machine, operation->number);
	return reg ? location_in(reg) : unknown;
}

/* What an expression's first operation pushes. */
static struct location pushed_value(struct expression *expression, Dwarf_Op *operation,
				    const struct entry_point *entry)
{
	const u8 atom = operation->atom;
	struct location value = unknown;
	Dwarf_Attribute inner;
	size_t count;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return location_constant(atom - DW_OP_lit0);
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return location_constant((s64)operation->number);
	if (atom == DW_OP_addr) {
		value = location_in(entry->machine == EM_AARCH64 ? ARM64_PC : X86_IP);
		value.offset = (s64)(operation->number - entry->pc);
	} else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
		value = location_in(register_numbered(entry->machine, atom - DW_OP_breg0));
		value.offset = (s64)operation->number;
	} else if ((atom == DW_OP_fbreg || atom == DW_OP_call_frame_cfa) &&
		   frame_base_is_cfa(entry->function) && (s64)operation->number >= 0) {
		/* Below the CFA lies the function's own frame, which is not filled in yet. */
		value = stack_arguments(entry->machine, (s64)operation->number);
		value.kind = LOCATION_VALUE;
	} else if ((atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value) &&
		   entry->function &&
		   !dwarf_getlocation_attr(&expression->attribute, operation, &inner) &&
		   !dwarf_getlocation(&inner, &operation, &count) && count == 1) {
		value = register_place(operation, entry->machine);
	}
	return value.base ? value : unknown;
}

static struct location evaluate(struct expression *expression, Dwarf_Op *operations, size_t count,
				const struct entry_point *entry)
{
	struct location location;

	if (!count)
		return unknown;
	location = register_place(operations, entry->machine);
	if (location.kind)
		return count == 1 ? location : unknown;
	location = pushed_value(expression, operations, entry);
	if (!location.kind || count > 2 || (count == 2 && operations[1].atom != DW_OP_stack_value))
		return unknown;
	if (count == 1)
		location.kind = LOCATION_MEMORY;
	if (entry->machine == EM_386 && count == 1)
		location.flags |= LOCATION_ADDRESS_32;
	return location;
}

static struct location constant_place(Dwarf_Die *parameter, u32 offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Sword value = 0;

	if (!dwarf_attr(parameter, DW_AT_const_value, &attribute))
		return unknown;
	if (!dwarf_formblock(&attribute, &block)) {
		if (offset >= block.length)
			return unknown;
		memcpy(&value, block.data + offset, MIN(block.length - offset, sizeof(value)));
		return location_constant(value);
	}
	/* Only DW_FORM_sdata and implicit constants are signed, whatever the type is. */
	if (offset || (attribute.form == DW_FORM_sdata || attribute.form == DW_FORM_implicit_const ?
			       dwarf_formsdata(&attribute, &value) :
			       dwarf_formudata(&attribute, (Dwarf_Word *)&value)))
		return unknown;
	return location_constant(value);
}

/* A place that is given for the whole function may hold only once its prologue has run. */
static bool holds_at_entry(const struct expression *expression, const struct location *location,
			   const struct entry_point *entry)
{
	const u8 first = expression->operations->atom;

	if (expression->is_listed || !entry->function || first == DW_OP_fbreg ||
	    first == DW_OP_addr)
		return true;
	return !location->base || can_carry_argument(entry->machine, location->base);
}

struct location parameter_place(Dwarf_Die *parameter, u32 offset, const struct entry_point *entry,
				u32 *piece_size)
{
	struct expression expression;
	struct location location;
	size_t first = 0, end;

	*piece_size = UINT32_MAX;
	if (!find_expression(parameter, entry->pc, &expression))
		return constant_place(parameter, offset);
	if (!expression.count)
		return unknown;
	for (end = 0; end < expression.count; end++) {
		const Dwarf_Op *operation = &expression.operations[end];

		if (operation->atom != DW_OP_piece)
			continue;
		if (offset < operation->number) {
			*piece_size = MIN(operation->number - offset, UINT32_MAX);
			break;
		}
		offset -= operation->number;
		first = end + 1;
	}
	location = evaluate(&expression, expression.operations + first, end - first, entry);
	if (!location.kind || !holds_at_entry(&expression, &location, entry) ||
	    (offset && location.kind != LOCATION_MEMORY))
		return unknown;
	location.offset += offset;
	return location;
}
