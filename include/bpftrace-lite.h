/*
 * The header that scripts include: the kernel's types, libbpf's helpers, output and aggregation.
 * docs/reference/header.md is its reference.
 */
#pragma once

#define BPFTRACE_LITE_H

#include <vmlinux.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_tracing.h>

#undef bpf_map_update_elem /* see plain_maps.h */

#include "bpftrace-lite/aggregates.h"
#include "bpftrace-lite/control.h"
#include "bpftrace-lite/counters.h"
#include "bpftrace-lite/displays.h"
#include "bpftrace-lite/dump.h"
#include "bpftrace-lite/events.h"
#include "bpftrace-lite/key_types.h"
#include "bpftrace-lite/plain.h"
#include "bpftrace-lite/plain_printk.h"
#include "bpftrace-lite/plain_ring.h"
#include "bpftrace-lite/print.h"
#include "bpftrace-lite/probes.h"
#include "bpftrace-lite/stopwatch.h"
#include "bpftrace-lite/strings.h"
#include "bpftrace-lite/tasks.h"

#include "bpftrace-lite/plain_maps.h"

const volatile __u8 btl_uses_header = 1;
BTL_DECLARED(BTL_USES_HEADER_CONSTANT);

/* libbpf uses the section's first string. Subsection 1 puts ours after a script's own licence. */
__asm__(".pushsection license, 1, \"aw\"\n.asciz \"GPL\"\n.popsection");

/* An option, set by --set NAME=VALUE. The verifier knows its value, and drops dead code. */
#define PARAM(type, name, ...) const volatile typeof(type) name = __VA_ARGS__
