/* A quick look at all of a file's code, without decoding it, for what may jump somewhere. */
#pragma once

#include "probes/returns/decode/elf_code.h"

/*
 * False only if no direct jump leads to an address from `first` to `last`. They come from other
 * functions too: glibc's mempcpy() jumps to the second instruction of memmove().
 */
bool may_be_jumped_to(struct elf_code *code, u64 first, u64 last);
