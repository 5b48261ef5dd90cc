/* BPF code that fetches the value at a location. */
#pragma once

#include "probes/arguments/location.h"
#include "probes/emit.h"

/* The stack that fetch_emit() uses, as offsets from the frame pointer. */
struct fetch_slots {
	s16 context; /* holds ctx */
	s16 scratch;
};

/* Leaves the value in r3 and 0 in r0; or 0 in r3 and an error in r0. Overwrites r0 to r5. */
void fetch_emit(insn_list *out, const struct location *location, struct fetch_slots slots);

/* A constant or a register needs no helper, and no register but the one that it goes to. */
bool fetch_is_direct(const struct location *location);
void fetch_emit_direct(insn_list *out, const struct location *location, u8 to, u8 context);

/* Cuts a register to `size` bytes, and extends it again. */
void emit_extension(insn_list *out, u8 reg, u32 size, bool is_signed);
