#include "views/annotate/asm.h"

#include <capstone.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/error.h"

struct disassembler {
	size_t step; /* over what cannot be decoded */
	csh handle;
	cs_insn *instruction; /* NULL without a decoder */
};

static void open_decoder(struct disassembler *disassembler, const char *arch)
{
	const bool x86 = strcmp(arch, "x86_64") == 0;

	if ((!x86 && strcmp(arch, "aarch64") != 0) ||
	    cs_open(x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, x86 ? CS_MODE_64 : CS_MODE_ARM,
		    &disassembler->handle) != CS_ERR_OK) {
		notice("code for '%s' cannot be decoded, and is shown as bytes", arch);
		return;
	}
	if (x86) {
		cs_option(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT); /* as in perf */
		disassembler->step = 1;
	}
	disassembler->instruction = cs_malloc(disassembler->handle);
}

static void close_decoder(struct disassembler *disassembler)
{
	if (disassembler->instruction)
		cs_free(disassembler->instruction, 1);
	cs_close(&disassembler->handle);
}

static bool decode(struct disassembler *disassembler, struct cursor *code, uint64_t address,
		   struct out *out)
{
	cs_insn *instruction = disassembler->instruction;
	size_t size = cursor_left(code);

	if (!instruction ||
	    !cs_disasm_iter(disassembler->handle, &code->at, &size, &address, instruction))
		return false;
	out_printf(out, *instruction->op_str ? "%-7s %s" : "%s%s", instruction->mnemonic,
		   instruction->op_str);
	return true;
}

struct disassembler *disassembler_create(const char *arch)
{
	struct disassembler *disassembler = NEW(struct disassembler);

	disassembler->step = sizeof(u32);
	open_decoder(disassembler, arch ?: "");
	return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	close_decoder(disassembler);
	free(disassembler);
}

void disassemble(struct disassembler *disassembler, struct cursor *code, u64 address,
		 struct out *out)
{
	if (decode(disassembler, code, address, out))
		return;
	out_string(out, ".byte  ");
	for (size_t i = 0; i < disassembler->step && cursor_left(code); i++)
		out_printf(out, "%s 0x%02x", i ? "," : "", cursor_u8(code));
}
