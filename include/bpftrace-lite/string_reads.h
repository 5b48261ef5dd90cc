/* Reading a string into a payload, so that the tool can tell if it was cut or unreadable. */
#pragma once

#include "abi.h"

static __always_inline void btl_mark_unreadable(char *to, __u32 size)
{
	if (size >= sizeof(BTL_UNREADABLE) - 1)
		__builtin_memcpy(to, BTL_UNREADABLE, sizeof(BTL_UNREADABLE) - 1);
}

/* Returns the length with the NUL, or a negative errno. A string that is cut ends in dots. */
static __always_inline long btl_read_string(char *to, __u32 size, const void *from, int user)
{
	const long length = user ? bpf_probe_read_user_str(to, size, from) :
				   bpf_probe_read_kernel_str(to, size, from);

	if (length < 0) {
		btl_mark_unreadable(to, size);
	} else if (length == size && size > 4) {
		char *last = to + size - 1;

		if (user)
			bpf_probe_read_user(last, 1, from + size - 1);
		else
			bpf_probe_read_kernel(last, 1, from + size - 1);
		if (*last)
			__builtin_memcpy(last - 3, "...", 4);
	}
	return length;
}
