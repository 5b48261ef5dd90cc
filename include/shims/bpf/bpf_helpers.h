/* Wraps libbpf's header. Adds the macros that old releases lack, and plain.h for plain scripts. */
#pragma once

#include_next <bpf/bpf_helpers.h>

#ifndef __ulong
#define btl_joined(a, b) a##b
#define btl_numbered(a, b) btl_joined(a, b)
#define __ulong(name, value)                                  \
	enum {                                                \
		btl_numbered(btl_value_, __COUNTER__) = value \
	} name
#endif

#ifndef bpf_ksym_exists
#define bpf_ksym_exists(symbol) (!!(symbol))
#endif

#ifndef __kptr_untrusted
#define __kptr_untrusted __attribute__((btf_type_tag("kptr_untrusted")))
#endif

/*
 * libbpf's own loops use iterators, which came with Linux 6.4 and need a newer libbpf to load.
 * These are plain loops, of which the verifier checks every iteration.
 */
#ifndef bpf_for
#define bpf_for(i, start, end) for (int btl_end = ((i) = (start), (end)); (int)(i) < btl_end; (i)++)
#define bpf_repeat(times) for (int btl_left = (times); btl_left > 0; btl_left--)
#endif

/* Unless it is very short, clang 14 leaves this to a C library. */
#if __clang_major__ < 15
static __always_inline int btl_memcmp(const void *a, const void *b, unsigned long size)
{
	const unsigned char *left = a, *right = b;

	for (unsigned long i = 0; i < size; i++)
		if (left[i] != right[i])
			return left[i] - right[i];
	return 0;
}
#define __builtin_memcmp(...) btl_memcmp(__VA_ARGS__)
#endif

#if !defined(BPFTRACE_LITE_H) && __has_include(<bpftrace-lite/plain.h>)
#include <bpftrace-lite/plain.h>
#include <bpftrace-lite/plain_printk.h>
#include <bpftrace-lite/plain_ring.h>

#include <bpftrace-lite/plain_maps.h>
#endif
