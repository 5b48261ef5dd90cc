/* The types of the keys of those aggregates: see include/bpftrace-lite/key_types.h. */
#pragma once

#include "cli/one_liner/uses.h"

/* Learns them from the object, and gives each aggregate's maps the key of one of its uses. */
void key_types_adopt(struct out *object, used_list *used);

/* Refuses a key that could not be declared, or that would not be shown as it was meant. */
int key_types_check(const struct one_liner *liner, const used_list *used, struct error *err);

/* Whether the uses of each aggregate have made the same key. If not, the object must not run. */
bool key_types_agree(const used_list *used);
