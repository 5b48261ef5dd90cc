/*
 * How the tool learns what a script sends. Each emit(), printf() and bpf_perf_event_output() has a
 * read-only static struct, BTL_CALL, whose members the tool finds by name in BTF
 * (tool/script/object/output_calls.h). Before loading, the tool sets the member `first` to the
 * index in the perf_event_array at which the call's per-CPU events start.
 */
#pragma once

#include "control.h"
#include "macros.h"

const volatile __u32 btl_abi_version = BTL_ABI_VERSION;
BTL_DECLARED(BTL_VERSION_CONSTANT);

/* An array of no elements takes no room, yet puts its whole type into BTF. A pointer would not. */
#define BTL_CALL_MEMBERS(type) \
	__u32 first, line;     \
	type payload[0];       \
	char file[sizeof(__FILE__)]

#define BTL_CALL_VALUES .line = __LINE__, .file = __FILE__
