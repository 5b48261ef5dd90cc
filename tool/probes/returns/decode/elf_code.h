/* The machine code of an ELF file: its instructions, and which of them belong together. */
#pragma once

#include "base/containers/table.h"
#include "probes/returns/decode/instruction.h"
#include "probes/user/functions.h"
#include "symbols/cfi/cfi.h"

/* A function, or a part that the compiler has moved out of one. Addresses are as linked. */
struct body {
	u64 start, end;
	bool is_guess;	       /* no table covers it: it merely ends where the next one starts */
	bool has_landing_pads; /* code that only the unwinder jumps to */
};

struct elf_code {
	const struct user_functions *functions;
	struct decoder decoder;
	VEC(GElf_Phdr) segments;
	VEC(struct body) frames; /* of .eh_frame, by address */
	u64 got;	  /* what 32-bit x86 code that is position-independent counts from, or 0 */
	u8 *jump_targets; /* a bit for each offset in the file, once they have been asked for */
	u64 jump_targets_end;
	bool allows_shadow_stack; /* of x86 */
	struct cfi *cfi;
	struct table blocks;   /* what has been read of the file, by offset */
	struct table listings; /* by a body's start */
};

/* `functions` must outlive it. */
int elf_code_open(struct elf_code *code, const struct user_functions *functions, struct error *err);
void elf_code_close(struct elf_code *code);

static inline u32 elf_code_word_size(const struct elf_code *code)
{
	return code->decoder.machine == EM_386 ? 4 : 8;
}

/* The address of an offset in the file's code and the reverse, or 0. */
u64 elf_code_address(const struct elf_code *code, u64 offset);
u64 elf_code_offset(const struct elf_code *code, u64 address);

/* Reads a number of 1 to 8 bytes as the file has it, before any relocation. */
bool elf_code_read(struct elf_code *code, u64 address, u32 size, u64 *value);

/* Whether the program cannot change it, once it is relocated. */
bool elf_code_is_constant(const struct elf_code *code, u64 address);

bool elf_code_decode(struct elf_code *code, u64 address, struct instruction *out);

/* NULL if no symbol covers the address. */
const struct user_function *elf_code_symbol(const struct elf_code *code, u64 address);
struct body elf_code_body(const struct elf_code *code, u64 address);

static inline bool body_holds(const struct body *body, u64 address)
{
	return address >= body->start && address < body->end;
}

/* Whether the unwind table says that there is more on the stack than a return address. */
bool elf_code_has_frame(const struct elf_code *code, u64 address);

/* Whether the body is the unlikely part of a function, and so is never called. */
bool elf_code_is_cold(const struct elf_code *code, const struct body *body);

/* Every instruction of a body, in order. NULL if it is a guess, or seems to hold data. */
const instruction_list *elf_code_listing(struct elf_code *code, const struct body *body);

/* NULL if none starts there. */
const struct instruction *listing_find(const instruction_list *listing, u64 address);
