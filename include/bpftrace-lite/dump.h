/* dump(), which triggers the flight recorder. */
#pragma once

#include "control.h"
#include "macros.h"

/* A count in shared memory, since a record could be lost in a full ring. */
static __always_inline void btl_dump(void)
{
	static const volatile __u8 btl_is_called BTL_NOTE = 1;
	volatile struct btl_control *control = btl_control_block();

	if (!control || !btl_wanted())
		return;
	if (!control->dump_time)
		control->dump_time = bpf_ktime_get_ns();
	__atomic_fetch_add(&control->dump_calls, 1, __ATOMIC_RELAXED);
}

/* A script that declares a function of this name, as in `void dump(void)`, gets the name back. */
#pragma push_macro("dump")
#define dump(...) btl_dump_##__VA_OPT__(is_theirs)(__VA_ARGS__)
#define btl_dump_() btl_dump()
#define btl_dump_is_theirs(...) _Pragma("pop_macro(\"dump\")") dump(__VA_ARGS__)
