/*
 * How a call that sends tells the tool what it sends. Each has a read-only variable, a site, whose
 * members the tool finds by name in BTF (tool/script/object/output_calls.c). The tool stores in `first` the index
 * at which the site's row of the output map starts.
 */
#pragma once

#include "control.h"

#define BTL_NOTE __attribute__((section(".rodata.btl"), used))

const volatile __u32 btl_abi_version BTL_NOTE = BTL_ABI_VERSION;

/* An array of no elements takes no room, and brings its type into BTF as a pointer would not. */
#define BTL_SITE_MEMBERS(type) \
	__u32 first, line;     \
	type payload[0];       \
	char file[sizeof(__FILE__)]

#define BTL_SITE_VALUES .line = __LINE__, .file = __FILE__

/* The values of __builtin_classify_type(). An array counts as a pointer. */
#define btl_is_pointer(value) (__builtin_classify_type(value) == 5)
#define btl_is_struct(value) (__builtin_classify_type(value) == 12)

/* An lvalue of any type, for use where it is not evaluated. */
#define btl_some(type) (*(typeof(type) *)0)

typedef __u64 btl_word __attribute__((may_alias));

#define btl_lesser(a, b) ((a) < (b) ? (a) : (b))
