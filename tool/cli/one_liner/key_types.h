/* The types of the keys of those aggregates. */
#pragma once

#include "cli/one_liner/uses.h"

/* The header that makes a script leave them in its object. */
#define KEY_TYPES_HEADER "bpftrace-lite/key_types.h"

/* Returns whether each key is a call of the header whose type needs no compiler to tell. */
bool key_types_guess(const struct one_liner *liner, used_list *used);

/* From the object of a script that has included that header. */
void key_types_read(const struct out *object, used_list *used);

/* Refuses a key that could not be declared, or that would not be shown as it was meant. */
int key_types_check(const struct one_liner *liner, const used_list *used, struct error *err);
