/*
 * Wraps libbpf's header to report that BPF ring buffers do not exist. Scripts that support both
 * kinds of buffer then send to the perf ring directly, with no reservation to fill and copy.
 */
#pragma once

#include <bpf/bpf_helpers.h> /* as newer releases do */

#include_next <bpf/bpf_core_read.h>

#undef bpf_core_type_exists
#define bpf_core_type_exists(type)                             \
	(__builtin_strcmp(#type, "struct bpf_ringbuf") != 0 && \
	 __builtin_preserve_type_info(*(typeof(type) *)0, BPF_TYPE_EXISTS))
