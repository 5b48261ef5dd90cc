/* Machine code as text, by libcapstone. */
#pragma once

#include "base/containers/cursor.h"
#include "base/containers/out.h"

struct disassembler;

/* `arch` is uname's. If there is no decoder for it, gives a notice and shows code as bytes. */
struct disassembler *disassembler_create(const char *arch);
void disassembler_free(struct disassembler *disassembler);

/* Takes one instruction, of one byte at least, off `code`, and appends its text. */
void disassemble(struct disassembler *disassembler, struct cursor *code, u64 address,
		 struct out *out);
