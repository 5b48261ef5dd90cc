/* The variables that USDT operands name. The linker does not touch the text of a note. */
#pragma once

#include "probes/usdt/notes.h"
#include "probes/usdt/operand.h"
#include "probes/user/functions.h"

/* Parses the arguments of one site, with the file's symbols. Returns how many there are. */
u32 usdt_site_arguments(const struct user_functions *functions, const struct usdt_note *note,
			struct usdt_argument *arguments);
