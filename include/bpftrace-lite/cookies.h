/*
 * Attach cookies for uprobes that are confined to the target. The kernel keeps one cookie for each
 * tracefs definition, and each definition makes the target's forks dearer. A program that includes
 * this gets its cookies from a map instead, so that thousands of places can share one definition.
 * It still calls bpf_get_attach_cookie(), and so must any program that it tail-calls.
 */
#pragma once

#include "cookie_abi.h"
#include "names_abi.h"
#include "probe_number.h"

struct {
	__uint(type, 1 /* BPF_MAP_TYPE_HASH */);
	__uint(map_flags, 1 /* BPF_F_NO_PREALLOC */);
	__uint(max_entries, BTL_MAX_COOKIES);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u64));
} btl_cookies SEC(".maps");
BTL_DECLARED(BTL_COOKIES_MAP);

static __always_inline __u64 btl_attach_cookie(void *ctx)
{
	const __u64 cookie = bpf_get_attach_cookie(ctx);
	const __u64 *found;
	__u64 key;

	if (!bpf_core_type_exists(struct trace_uprobe___btl_probe) ||
	    (cookie & BTL_COOKIE_MARK_MASK) != BTL_COOKIE_MARK)
		return cookie;
	key = cookie + btl_uprobe_offset();
	found = bpf_map_lookup_elem(&btl_cookies, &key);
	return found ? *found : cookie;
}

#define bpf_get_attach_cookie btl_attach_cookie
