/* The parts of the scripts' header that built-in commands use, without the kernel's types. */
#pragma once

/* `latency --label` has the whole header. */
#ifndef BPFTRACE_LITE_H

#include <linux/types.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define BTL_WHOLE_STACKS

#include "bpftrace-lite/aggregates.h"
#include "bpftrace-lite/displays.h"
#include "bpftrace-lite/events.h"
#include "bpftrace-lite/stopwatch.h"
#include "bpftrace-lite/strings.h"
#include "bpftrace-lite/probes.h"

char LICENSE[] SEC("license") = "GPL";
const volatile __u8 btl_uses_header BTL_NOTE = 1;

#endif
