/* A quick look at all of a file's code, without decoding it, for what may jump somewhere. */
#pragma once

#include "probes/returns/decode/elf_code.h"
#include "probes/returns/decode/jump_bytes.h"

typedef void jump_visitor(u64 address, struct jump jump, void *context);

/* Every direct jump and call, and whatever else would be one if an instruction started there. */
void for_each_possible_jump(const struct elf_code *code, jump_visitor *visit, void *context);

/*
 * False only if no direct jump leads to an address from `first` to `last`. They come from other
 * functions too: glibc's mempcpy() jumps to the second instruction of memmove().
 */
bool may_be_jumped_to(struct elf_code *code, u64 first, u64 last);
