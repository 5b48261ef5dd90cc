/* libbpf's header, then what its older releases lack, then the tool's part of a plain script. */
#pragma once

#include_next <bpf/bpf_helpers.h>

#if !defined(BPFTRACE_LITE_H) && __has_include(<bpftrace-lite/plain.h>)
#include <bpftrace-lite/plain.h>
#endif
