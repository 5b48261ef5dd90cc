/*
 * arm64. Every word is an instruction, so one that libcapstone does not know is passed over; the
 * jumps among those, which authenticate a pointer, are told by their bits.
 */
#include "base/containers/cursor.h"

#include <capstone.h>
#include "probes/returns/decode/instruction.h"

#define SP 32
#define MAX_CASES 0x10000

#define RET 0xd65f03c0
#define BRANCH_TO_REGISTER_MASK 0xfe000000
#define BRANCH_TO_REGISTER 0xd6000000

static u8 general_register(arm64_reg name)
{
	if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
		return 1 + name - ARM64_REG_X0;
	if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
		return 1 + name - ARM64_REG_W0;
	if (name == ARM64_REG_X29 || name == ARM64_REG_X30)
		return name == ARM64_REG_X29 ? 30 : 31;
	return name == ARM64_REG_SP ? SP : NO_REGISTER;
}

/* br, blr and ret, with or without authentication. */
static void describe_branch_to_register(u32 word, struct instruction *out)
{
	const u32 operation = word >> 21 & 7;
	const bool authenticates = word & 1 << 11;

	out->is_unprobeable = authenticates;
	if (word == RET || (operation == 2 && authenticates)) {
		out->flow = FLOW_RETURN;
		return;
	}
	out->flow = operation == 1 ? FLOW_CALL : FLOW_JUMP;
	out->has_value = true;
	out->value.base = 1 + (word >> 5 & 31);
}

static u8 load_size(const cs_insn *insn)
{
	const arm64_reg result = insn->detail->arm64.operands[0].reg;

	switch (insn->id) {
	case ARM64_INS_LDRB:
	case ARM64_INS_LDRSB:
		return 1;
	case ARM64_INS_LDRH:
	case ARM64_INS_LDRSH:
		return 2;
	case ARM64_INS_LDRSW:
		return 4;
	default:
		return result >= ARM64_REG_W0 && result <= ARM64_REG_W30 ? 4 : 8;
	}
}

static void describe_load(const cs_insn *insn, struct instruction *out)
{
	const cs_arm64_op *source = &insn->detail->arm64.operands[1];

	if (source->type == ARM64_OP_IMM) {
		out->value.constant = source->imm;
	} else {
		out->value.constant = source->mem.disp;
		out->value.base = general_register(source->mem.base);
		out->value.index = general_register(source->mem.index);
		out->value.shift = source->shift.value;
	}
	out->value.load_size = load_size(insn);
	out->value.is_signed = insn->id == ARM64_INS_LDRSB || insn->id == ARM64_INS_LDRSH ||
			       insn->id == ARM64_INS_LDRSW;
}

static void describe_sum(const cs_arm64_op *operands, struct instruction *out)
{
	const cs_arm64_op *last = &operands[2];

	out->value.base = general_register(operands[1].reg);
	if (last->type == ARM64_OP_IMM) {
		out->value.constant = (u64)last->imm << last->shift.value;
		return;
	}
	out->value.index = general_register(last->reg);
	out->value.shift = last->shift.value;
	out->value.is_signed = last->ext >= ARM64_EXT_SXTB;
}

static bool describe_value(const cs_insn *insn, struct instruction *out)
{
	const cs_arm64_op *operands = insn->detail->arm64.operands;

	switch (insn->id) {
	case ARM64_INS_ADR:
	case ARM64_INS_ADRP:
		out->value.constant = operands[1].imm;
		return true;
	case ARM64_INS_ADD:
		describe_sum(operands, out);
		return true;
	case ARM64_INS_MOV:
		if (operands[1].type == ARM64_OP_REG)
			out->value.base = general_register(operands[1].reg);
		return out->value.base;
	case ARM64_INS_LDR:
	case ARM64_INS_LDRB:
	case ARM64_INS_LDRH:
	case ARM64_INS_LDRSB:
	case ARM64_INS_LDRSH:
	case ARM64_INS_LDRSW:
		describe_load(insn, out);
		return true;
	default:
		return false;
	}
}

static void describe_data(const cs_insn *insn, struct instruction *out)
{
	const cs_arm64 *arm64 = &insn->detail->arm64;
	const cs_arm64_op *first = &arm64->operands[0];
	const cs_arm64_op *last = &arm64->operands[arm64->op_count - 1];
	const u8 result = first->type == ARM64_OP_REG ? general_register(first->reg) : NO_REGISTER;
	const bool is_load = insn->mnemonic[0] == 'l' && insn->mnemonic[1] == 'd';
	const bool is_store = insn->mnemonic[0] == 's' && insn->mnemonic[1] == 't';

	if ((insn->id == ARM64_INS_CMP || insn->id == ARM64_INS_AND) &&
	    last->type == ARM64_OP_IMM && (u64)last->imm < MAX_CASES)
		out->cases = last->imm + 1;
	if (is_store || insn->id == ARM64_INS_CMP || insn->id == ARM64_INS_CMN ||
	    insn->id == ARM64_INS_TST || insn->id == ARM64_INS_CCMP)
		return;
	if (is_load && arm64->writeback && last->type == ARM64_OP_IMM)
		out->releases_stack = last[-1].mem.base == ARM64_REG_SP;
	else
		out->releases_stack = result == SP && insn->id != ARM64_INS_SUB;
	/* Restoring registers ends a path, and says nothing of the code that follows. */
	if (insn->id == ARM64_INS_LDP && arm64->operands[2].mem.base == ARM64_REG_SP)
		return;
	out->written = 1ULL << result;
	out->has_value = describe_value(insn, out);
	out->result = out->has_value ? result : NO_REGISTER;
}

static void describe(const cs_insn *insn, struct instruction *out)
{
	const cs_arm64 *arm64 = &insn->detail->arm64;

	switch (insn->id) {
	case ARM64_INS_B:
		out->flow = arm64->cc == ARM64_CC_INVALID || arm64->cc == ARM64_CC_AL ? FLOW_JUMP :
											FLOW_BRANCH;
		break;
	case ARM64_INS_CBZ:
	case ARM64_INS_CBNZ:
	case ARM64_INS_TBZ:
	case ARM64_INS_TBNZ:
		out->flow = FLOW_BRANCH;
		break;
	case ARM64_INS_BL:
		out->flow = FLOW_CALL;
		break;
	case ARM64_INS_BRK:
	case ARM64_INS_HLT:
		out->flow = FLOW_TRAP;
		return;
	default:
		if (arm64->op_count > 1)
			describe_data(insn, out);
		return;
	}
	out->target = arm64->operands[arm64->op_count - 1].imm;
}

/* The kernel refuses exclusive loads and stores, and what raises an exception, such as svc. */
static bool cannot_be_stepped(u32 word)
{
	return (word & 0x3f800000) == 0x08000000 || (word & 0xff000000) == 0xd4000000;
}

bool decode_arm64(struct decoder *decoder, const u8 *code, size_t size, struct instruction *out)
{
	uint64_t address = out->address;
	u32 word;

	if (size < sizeof(word) || address % sizeof(word))
		return false;
	word = load_u32(code);
	out->size = sizeof(word);
	out->is_unprobeable = cannot_be_stepped(word);
	if (!(word >> 16)) /* udf */
		out->flow = FLOW_TRAP;
	else if ((word & BRANCH_TO_REGISTER_MASK) == BRANCH_TO_REGISTER)
		describe_branch_to_register(word, out);
	else if (cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->scratch))
		describe(decoder->scratch, out);
	return true;
}
