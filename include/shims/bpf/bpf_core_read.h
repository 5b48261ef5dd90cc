/* libbpf's header, but a script that asks whether there are ring buffers is told that there are
 * none. */
#pragma once

#include_next <bpf/bpf_core_read.h>

#undef bpf_core_type_exists
#define bpf_core_type_exists(type)                             \
	(__builtin_strcmp(#type, "struct bpf_ringbuf") != 0 && \
	 __builtin_preserve_type_info(*(typeof(type) *)0, BPF_TYPE_EXISTS))
