/*
 * An entry's programs describe a table, with a row for each stretch of code and a column for each
 * register. They have no jumps, and only the columns of general registers are kept.
 */
#include "symbols/cfi/rule.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "symbols/cfi/leb128.h"

/* Three instructions have their first operand in these bits of the opcode. */
#define OPERAND_BITS 0x3f

/* arm64 has begun or ceased to sign the return address. We strip a signature in any case. */
#define NEGATE_RA_STATE_WITH_PC 0x2c
#define NEGATE_RA_STATE 0x2d

struct column {
	enum {
		UNCHANGED,
		UNDEFINED,
		SAVED
	} state;
	struct cfi_value value;
};

struct row {
	bool has_frame;
	struct cfi_value frame; /* its offset outlasts an expression, as libgcrypt expects */
	struct column columns[UNWIND_REGISTERS];
};

struct interpreter {
	const struct cfi_entry *entry;
	struct cursor code;
	u64 location, wanted;
	struct row row;
	struct row initial; /* as the CIE leaves it */
	u32 depth;
	struct row *remembered;
};

static u8 read_base(struct cursor *code)
{
	const u64 number = cursor_uleb(code);

	return MIN(number, UNWIND_REGISTERS);
}

static void read_expression(struct cursor *code, struct cfi_value *value)
{
	const u64 length = cursor_uleb(code);

	value->expression = cursor_take(code, length);
	value->length = length;
	code->failed |= length > CFI_EXPRESSION_MAX;
}

static struct column from_frame(u64 offset, bool in_memory)
{
	return (struct column){
		SAVED, { .base = CFI_FRAME, .offset = (s64)offset, .in_memory = in_memory }
	};
}

/* The rest of an instruction that sets the column of register `number`. */
static void set_column(struct interpreter *state, u8 opcode, u64 number)
{
	const u64 factor = state->entry->data_factor;
	struct cursor *code = &state->code;
	struct column column = { UNCHANGED, {} };

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_val_offset:
		column = from_frame(cursor_uleb(code) * factor, opcode != DW_CFA_val_offset);
		break;
	case DW_CFA_offset_extended_sf:
	case DW_CFA_val_offset_sf:
		column = from_frame(cursor_sleb(code) * factor, opcode != DW_CFA_val_offset_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		column = from_frame(-cursor_uleb(code) * factor, true);
		break;
	case DW_CFA_register:
		column = (struct column){ SAVED, { .base = read_base(code) } };
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		column = (struct column){ SAVED, { .in_memory = opcode == DW_CFA_expression } };
		read_expression(code, &column.value);
		break;
	case DW_CFA_restore_extended:
		column = state->initial.columns[number % UNWIND_REGISTERS];
		break;
	case DW_CFA_undefined:
		column.state = UNDEFINED;
		break;
	}
	if (number < UNWIND_REGISTERS)
		state->row.columns[number] = column;
}

static void set_frame_base(struct interpreter *state)
{
	state->row.has_frame = true;
	state->row.frame.expression = NULL;
	state->row.frame.base = read_base(&state->code);
}

/* gcc does this under an expression, after an SVE frame. That no longer holds then. */
static void set_frame_offset(struct row *row, u64 offset)
{
	row->has_frame &= !row->frame.expression;
	row->frame.offset = (s64)offset;
}

static void advance(struct interpreter *state, u64 steps)
{
	state->location += steps * state->entry->code_factor;
}

/* Returns false if it is faulty. */
static bool execute_extended(struct interpreter *state, u8 opcode)
{
	const struct cfi_entry *entry = state->entry;
	struct cursor *code = &state->code;
	struct row *row = &state->row;

	switch (opcode) {
	case DW_CFA_advance_loc1:
		advance(state, cursor_u8(code));
		break;
	case DW_CFA_advance_loc2:
		advance(state, cursor_u16(code));
		break;
	case DW_CFA_advance_loc4:
		advance(state, cursor_u32(code));
		break;
	case DW_CFA_set_loc:
		state->location = cfi_read_address(entry->section, code, entry->encoding);
		break;

	case DW_CFA_def_cfa:
		set_frame_base(state);
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_offset:
		set_frame_offset(row, cursor_uleb(code));
		break;
	case DW_CFA_def_cfa_sf:
		set_frame_base(state);
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_offset_sf:
		set_frame_offset(row, cursor_sleb(code) * entry->data_factor);
		break;
	case DW_CFA_def_cfa_register:
		set_frame_base(state);
		break;
	case DW_CFA_def_cfa_expression:
		row->has_frame = true;
		read_expression(code, &row->frame);
		break;

	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_GNU_negative_offset_extended:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_val_expression:
	case DW_CFA_restore_extended:
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		set_column(state, opcode, cursor_uleb(code));
		break;

	case DW_CFA_remember_state:
		if (state->depth == CFI_REMEMBERED_MAX)
			return false;
		state->remembered[state->depth++] = *row;
		break;
	case DW_CFA_restore_state:
		if (!state->depth)
			return false;
		*row = state->remembered[--state->depth];
		break;

	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case DW_CFA_nop:
	case NEGATE_RA_STATE:
	case NEGATE_RA_STATE_WITH_PC:
		break;
	default:
		return false;
	}
	return true;
}

static bool run(struct interpreter *state, struct cursor program)
{
	struct cursor *code = &state->code;

	for (*code = program; cursor_left(code) && state->location <= state->wanted;) {
		const u8 opcode = cursor_u8(code), operand = opcode & OPERAND_BITS;

		if (opcode >= DW_CFA_restore)
			set_column(state, DW_CFA_restore_extended, operand);
		else if (opcode >= DW_CFA_offset)
			set_column(state, DW_CFA_offset_extended, operand);
		else if (opcode >= DW_CFA_advance_loc)
			advance(state, operand);
		else if (!execute_extended(state, opcode))
			return false;
	}
	return !code->failed;
}

static struct cfi_rule *rule_of(const struct row *row, const struct cfi_entry *entry)
{
	struct cfi_rule *rule;
	u32 count = 0;

	for (u32 number = 0; number < UNWIND_REGISTERS; number++)
		count += row->columns[number].state == SAVED;
	rule = xmalloc(cfi_rule_size(count));
	*rule = (struct cfi_rule){
		.frame = row->frame,
		.return_register = entry->return_register,
		.is_outermost = row->columns[entry->return_register].state == UNDEFINED,
		.is_signal = entry->is_signal,
	};
	if (rule->frame.expression)
		rule->frame.offset = 0;
	for (u32 number = 0; number < UNWIND_REGISTERS; number++) {
		if (row->columns[number].state != SAVED)
			continue;
		rule->saved[rule->count] = row->columns[number].value;
		rule->saved[rule->count++].target = number;
	}
	return rule;
}

struct cfi_rule *cfi_rule_make(const struct cfi_entry *entry, u64 address)
{
	struct row remembered[CFI_REMEMBERED_MAX];
	struct interpreter state = {
		.entry = entry,
		.location = entry->start,
		.wanted = address,
		.remembered = remembered,
	};

	if (entry->return_register >= UNWIND_REGISTERS || !run(&state, entry->common_program))
		return NULL;
	state.initial = state.row;
	if (!run(&state, entry->own_program) || !state.row.has_frame)
		return NULL;
	return rule_of(&state.row, entry);
}
