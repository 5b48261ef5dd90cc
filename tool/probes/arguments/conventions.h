/* Where each calling convention puts arguments and results. */
#pragma once

#include "probes/arguments/words.h"
#include "probes/dwarf/signature.h"

enum convention {
	CONVENTION_C, /* the machine's own: System V or AAPCS64 */
	CONVENTION_MICROSOFT,
	CONVENTION_RUST,
	CONVENTION_GO,
	CONVENTION_GO_STACK, /* ABI0 */
};

/* The register of an argument under the C convention of the tool's own machine. */
u8 native_argument_register(u32 number);

/* The register of a word under Go's, which is the same for arguments and results. 0 if none. */
u8 go_register(u16 machine, u32 number);

/* Whether the caller passes the address at which it wants the result, ahead of the arguments. */
bool has_result_pointer(enum convention convention, u16 machine, const struct signature *signature);

/* Without a signature, every argument and result is taken to be one word. */
void convention_place_arguments(enum convention convention, u16 machine,
				const struct signature *signature, bool result_pointer,
				struct words *words);
void convention_place_results(enum convention convention, u16 machine,
			      const struct signature *signature, bool result_pointer,
			      struct words *words);
