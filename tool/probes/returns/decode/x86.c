/*
 * x86-64 and 32-bit x86. libcapstone lags years behind the CPUs, and glibc's string functions do
 * not. The newer instructions are regular and never jump, so their length is worked out here.
 */
#include <capstone.h>
#include <elf.h>
#include <string.h>

#include "probes/returns/decode/instruction.h"

#define PREFIX_LOCK 0xf0
#define OPCODE_NOP 0x90
#define OPCODE_PUSHF 0x9c
#define STRING_OPCODES "\xa4\xa5\xa6\xa7\xaa\xab\xac\xad\xae\xaf"
#define CALL_SIZE 5
#define LOWEST_ADDRESS 0x10000 /* a smaller immediate is a plain number */
#define CANARY_OFFSET 0x28
#define MAX_CASES 0x10000

enum {
	AX = 1,
	CX,
	DX,
	BX,
	SP,
	BP,
	SI,
	DI,
	R8
};

static u8 general_register(x86_reg name)
{
	static const u8 legacy[X86_REG_ENDING] = {
#define NAMES(n, low, word, dword, qword) \
	[X86_REG_##low] = n, [X86_REG_##word] = n, [X86_REG_##dword] = n, [X86_REG_##qword] = n
		NAMES(AX, AL, AX, EAX, RAX),  NAMES(CX, CL, CX, ECX, RCX),
		NAMES(DX, DL, DX, EDX, RDX),  NAMES(BX, BL, BX, EBX, RBX),
		NAMES(SP, SPL, SP, ESP, RSP), NAMES(BP, BPL, BP, EBP, RBP),
		NAMES(SI, SIL, SI, ESI, RSI), NAMES(DI, DIL, DI, EDI, RDI),
#undef NAMES
	};
	static const x86_reg firsts[] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B };

	for (size_t i = 0; i < ARRAY_SIZE(firsts); i++)
		if (name >= firsts[i] && name < firsts[i] + 8)
			return R8 + name - firsts[i];
	return name < X86_REG_ENDING ? legacy[name] : NO_REGISTER;
}

static bool is_among(u8 byte, const char *set)
{
	return byte && strchr(set, byte);
}

/* The length of a ModRM byte with its SIB byte and displacement. */
static size_t operand_length(const u8 *modrm)
{
	const u8 mode = modrm[0] >> 6;
	const bool has_sib = mode != 3 && (modrm[0] & 7) == 4;
	const bool lacks_base = mode == 0 && (modrm[has_sib] & 7) == 5;

	return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || lacks_base ? 4 : 0);
}

/* Which opcodes of the map 0F have an immediate byte. All of 0F3A do, and none of 0F38. */
static size_t immediate_length(u8 map, u8 opcode)
{
	return map == 3 || (map == 1 && is_among(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6"));
}

/* Moves, broadcasts and logic whose destination is a vector register: how such functions begin. */
static bool writes_only_vectors(u8 map, u8 opcode)
{
	if (map == 1)
		return is_among(opcode, "\x10\x28\x51\x54\x55\x56\x57\x58\x59\x5a\x5c\x5d\x5e\x5f"
					"\x6e\x6f\x74\x75\x76\x77\xdb\xeb\xef");
	return map == 2 && (is_among(opcode, "\x18\x19\x58\x59\x78\x79\x7a\x7b\x7c") ||
			    (opcode >= 0x96 && opcode <= 0xbf && (opcode & 0xf) >= 6));
}

/*
 * VEX and EVEX. The kernel takes their opcode for a one-byte one, and so emulates vpbroadcastb
 * (7A) as the jump `jp`: a uprobe there changes what the program computes.
 */
static bool decode_vector(const u8 *start, const u8 *at, bool is_64, struct instruction *out)
{
	u8 map, opcode;

	/* In 32-bit code these bytes are also les, lds and bound, which take a memory operand. */
	if (!is_among(at[0], "\xc4\xc5\x62") || (!is_64 && at[1] < 0xc0))
		return false;
	map = at[0] == 0xc5 ? 1 : at[1] & (at[0] == 0x62 ? 0x7 : 0x1f);
	if (!is_among(map, "\1\2\3\5\6"))
		return false;
	at += at[0] == 0xc5 ? 2 : at[0] == 0xc4 ? 3 : 4;
	opcode = *at++;
	if (map != 1 || opcode != 0x77 /* vzeroupper */)
		at += operand_length(at) + immediate_length(map, opcode);
	out->size = at - start;
	out->is_unprobeable = true;
	out->is_skippable = writes_only_vectors(map, opcode);
	return true;
}

/* The groups in which new instructions appear: shadow stacks, protection keys, waits, hashes. */
static bool decode_extension(const u8 *start, const u8 *at, bool is_64, struct instruction *out)
{
	u8 map;

	at += is_64 && (*at & 0xf0) == 0x40; /* REX */
	if (at[0] != 0x0f || !is_among(at[1], "\x01\x0d\x1c\x1e\x38\x3a\xae\xc7"))
		return false;
	out->is_brief = at[1] == 0x1e && (at[2] | 1) == 0xfb; /* endbr64 and endbr32 */
	map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
	at += map == 1 ? 2 : 3;
	out->size = at + operand_length(at) + (map == 3) - start;
	return true;
}

static bool describe_operand(const cs_x86_op *operand, struct instruction *out)
{
	const x86_op_mem *memory = &operand->mem;

	if (operand->type == X86_OP_REG) {
		out->value.base = general_register(operand->reg);
		return out->value.base;
	}
	if (operand->type == X86_OP_IMM) {
		out->value.constant = operand->imm;
		return operand->imm >= LOWEST_ADDRESS;
	}
	out->value = (struct expression){
		.constant = memory->disp + (memory->base == X86_REG_RIP ? instruction_end(out) : 0),
		.base = general_register(memory->base),
		.index = general_register(memory->index),
		.shift = __builtin_ctz(memory->scale ?: 1),
		.load_size = operand->size,
	};
	return memory->segment != X86_REG_FS && memory->segment != X86_REG_GS;
}

static void describe_data(const cs_insn *insn, struct instruction *out)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *first = &x86->operands[0], *second = &x86->operands[1];
	const u8 result = first->type == X86_OP_REG ? general_register(first->reg) : NO_REGISTER;

	if (x86->op_count != 2)
		return;
	if ((insn->id == X86_INS_CMP || insn->id == X86_INS_AND) && second->type == X86_OP_IMM &&
	    (u64)second->imm < MAX_CASES)
		out->cases = second->imm + 1;
	switch (result ? insn->id : X86_INS_INVALID) {
	case X86_INS_MOV:
	case X86_INS_MOVZX:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
		out->has_value = describe_operand(second, out);
		/* A 32-bit entry is signed even if the extension comes later, as at -O0. */
		out->value.is_signed = insn->id != X86_INS_MOVZX;
		break;
	case X86_INS_LEA:
		out->has_value = describe_operand(second, out);
		out->value.load_size = 0;
		break;
	case X86_INS_ADD:
		out->has_value = second->type != X86_OP_IMM && describe_operand(second, out);
		out->value.is_signed = true;
		*(out->value.load_size ? &out->value.addend : &out->value.index) = result;
		break;
	default:
		break;
	}
	out->result = out->has_value ? result : NO_REGISTER;
}

/* Arithmetic on registers, the stack and the stack protector's canary: it cannot take long. */
static bool is_brief(const cs_insn *insn, bool has_frame)
{
	static const u16 brief[] = { X86_INS_MOV,    X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVSX,
				     X86_INS_MOVSXD, X86_INS_LEA,    X86_INS_ADD,   X86_INS_SUB,
				     X86_INS_AND,    X86_INS_OR,     X86_INS_XOR,   X86_INS_CMP,
				     X86_INS_TEST,   X86_INS_SHL,    X86_INS_SHR,   X86_INS_SAR,
				     X86_INS_MOVAPS, X86_INS_PXOR };
	const cs_x86 *x86 = &insn->detail->x86;
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(brief); i++)
		found |= insn->id == brief[i];
	for (u8 i = 0; i < x86->op_count && insn->id != X86_INS_LEA; i++) {
		const x86_op_mem *memory = &x86->operands[i].mem;
		u8 base;

		if (x86->operands[i].type != X86_OP_MEM)
			continue;
		base = general_register(memory->base);
		if (base != SP && !(base == BP && has_frame) &&
		    (memory->segment != X86_REG_FS || memory->base))
			return false;
	}
	return found;
}

/* Assemblers align a loop with long no-ops, which may have a cs prefix: in 32-bit code, a lea. */
static bool is_padding(const cs_insn *insn)
{
	const cs_x86_op *operands = insn->detail->x86.operands;

	return insn->id == X86_INS_NOP ||
	       (insn->id == X86_INS_LEA && operands[1].mem.base == operands[0].reg &&
		!general_register(operands[1].mem.index) && !operands[1].mem.disp);
}

/*
 * Some kernels turn a probed no-op of five bytes into a call, which overwrites what a leaf function
 * keeps below its stack pointer. Older ones, such as 6.1, take `xchg %r8, %rax` for a no-op.
 */
static bool is_mistreated(const cs_insn *insn)
{
	return (insn->id == X86_INS_NOP && insn->size == CALL_SIZE) ||
	       (insn->id == X86_INS_XCHG && insn->detail->x86.opcode[0] == OPCODE_NOP);
}

/*
 * The kernel steps a copy of the instruction, with the trap flag set. pushf keeps that flag, and a
 * later popf raises SIGTRAP. A system call or xbegin runs on into what follows the copy. A repeated
 * string instruction hits the breakpoint again for each element.
 */
static bool cannot_be_stepped(const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;

	return insn->id == X86_INS_SYSCALL || insn->id == X86_INS_SYSENTER ||
	       insn->id == X86_INS_XBEGIN || x86->opcode[0] == OPCODE_PUSHF ||
	       ((x86->prefix[0] == X86_PREFIX_REP || x86->prefix[0] == X86_PREFIX_REPNE) &&
		is_among(x86->opcode[0], STRING_OPCODES));
}

static void describe_cost(const cs_insn *insn, bool is_64, struct instruction *out)
{
	const cs_x86_op *operands = insn->detail->x86.operands;

	out->is_emulated =
		out->target || (insn->id == X86_INS_PUSH && operands[0].type == X86_OP_REG &&
				general_register(operands[0].reg));
	if ((insn->id == X86_INS_SUB || insn->id == X86_INS_ADD) && out->written & 1 << SP &&
	    operands[1].type == X86_OP_IMM)
		out->stack_growth =
			(s32)(insn->id == X86_INS_SUB ? operands[1].imm : -operands[1].imm);
	out->is_brief = is_brief(insn, false) && (!(out->written & 1 << SP) || out->stack_growth);
	if (insn->id == X86_INS_POP && operands[0].type == X86_OP_REG) {
		out->stack_growth = -operands[0].size;
		out->is_brief = general_register(operands[0].reg) > AX &&
				general_register(operands[0].reg) != SP;
	}
	out->is_brief_in_frame = is_brief(insn, true) && !(out->written & (1 << SP | 1 << BP));
	if (insn->id == X86_INS_LEAVE) {
		out->unwinds_frame = true;
		out->stack_growth = is_64 ? -8 : -4;
	} else if (insn->id == X86_INS_LEA && out->result == SP && out->value.base == BP &&
		   !out->value.index) {
		out->unwinds_frame = true;
		out->stack_growth = -(s32)out->value.constant;
	}
	out->changes_result = out->written & (1 << AX | 1 << DX) || insn->id == X86_INS_MOVAPS ||
			      insn->id == X86_INS_PXOR;
	out->reads_canary = insn->detail->x86.op_count == 2 && operands[1].type == X86_OP_MEM &&
			    operands[1].mem.segment == X86_REG_FS &&
			    operands[1].mem.disp == CANARY_OFFSET;
}

static void describe_jump(const cs_insn *insn, enum flow flow, struct instruction *out)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[0];

	out->flow = flow;
	if (operand->type == X86_OP_IMM)
		out->target = operand->imm;
	else
		out->has_value = describe_operand(operand, out);
}

static void find_written(const struct decoder *decoder, struct instruction *out)
{
	cs_regs read, written;
	u8 read_count, written_count;

	if (cs_regs_access(decoder->handle, decoder->scratch, read, &read_count, written,
			   &written_count))
		return;
	for (u8 i = 0; i < written_count; i++)
		out->written |= 1ULL << general_register(written[i]);
	out->written |= 1ULL << out->result;
}

static void describe(const struct decoder *decoder, struct instruction *out)
{
	const cs_insn *insn = decoder->scratch;
	const cs_x86 *x86 = &insn->detail->x86;

	switch (insn->id) {
	case X86_INS_RET:
		out->flow = FLOW_RETURN;
		out->popped = (decoder->machine == EM_386 ? 4 : 8) +
			      (x86->op_count ? x86->operands[0].imm : 0);
		return;
	case X86_INS_CALL:
		describe_jump(insn, FLOW_CALL, out);
		out->written = 1 << AX;
		return;
	case X86_INS_JMP:
		describe_jump(insn, FLOW_JUMP, out);
		return;
	case X86_INS_LJMP:
	case X86_INS_RETF:
	case X86_INS_RETFQ:
	case X86_INS_IRETD:
	case X86_INS_IRETQ:
		out->flow = FLOW_JUMP;
		return;
	case X86_INS_HLT:
	case X86_INS_UD0:
	case X86_INS_UD2:
		out->flow = FLOW_TRAP;
		return;
	case X86_INS_POP:
	case X86_INS_LEAVE:
		/* Restoring a register ends a path, and says nothing of the code that follows. */
		out->releases_stack = true;
		return;
	case X86_INS_CDQE:
		return;
	default:
		break;
	}
	if (insn->id == X86_INS_XBEGIN ||
	    cs_insn_group(decoder->handle, insn, X86_GRP_BRANCH_RELATIVE)) {
		describe_jump(insn, FLOW_BRANCH, out);
		return;
	}
	describe_data(insn, out);
	find_written(decoder, out);
}

bool decode_x86(struct decoder *decoder, const u8 *code, size_t size, struct instruction *out)
{
	const bool is_64 = decoder->machine == EM_X86_64;
	u8 bytes[2 * LONGEST_INSTRUCTION] = { 0 }; /* so that lengths need no bounds checks */
	const u8 *opcode = bytes;
	uint64_t address = out->address;
	size_t left = size = MIN(size, LONGEST_INSTRUCTION);

	memcpy(bytes, code, size);
	for (; is_among(*opcode, "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"); opcode++)
		out->is_unprobeable |= is_among(*opcode, "\x26\x2e\x36\x3e\xf0");
	/* Nor does the kernel step what traps: int3, int, hlt, cli, sti and port I/O. */
	out->is_unprobeable |= is_among(*opcode, "\xcc\xcd\xce\xcf\xf1\xf4\xfa\xfb\x6c\x6d\x6e\x6f"
						 "\xe4\xe5\xe6\xe7\xec\xed\xee\xef");
	out->has_lock_prefix = bytes[0] == PREFIX_LOCK;
	if (decode_vector(bytes, opcode, is_64, out) || decode_extension(bytes, opcode, is_64, out))
		return out->size <= size;
	if (!cs_disasm_iter(decoder->handle, &code, &left, &address, decoder->scratch))
		return false;
	out->size = decoder->scratch->size;
	describe(decoder, out);
	describe_cost(decoder->scratch, is_64, out);
	out->is_unprobeable |=
		cannot_be_stepped(decoder->scratch) || (is_64 && is_mistreated(decoder->scratch));
	out->is_skippable = out->is_unprobeable && is_padding(decoder->scratch);
	return true;
}
