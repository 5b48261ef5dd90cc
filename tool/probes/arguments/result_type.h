/* What a function returns, as far as showing it goes. */
#pragma once

#include "probes/probe.h"

struct result_type {
	u8 size; /* in bytes; 0 if there is nothing that a probe can read */
	bool is_signed, is_pointer;
};

/* From the kernel's BTF. False if that lacks the function. */
bool kernel_result_type(const char *function, struct result_type *type);

/* Under `latency`, gives the field `result` of its event that type, or takes the field away. */
void result_type_show(const struct probe *probe, struct result_type type);
