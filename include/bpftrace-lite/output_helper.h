/* The kernel's bpf_perf_event_output(), whose name plain.h takes for a macro. */
#pragma once

static long (*const btl_perf_event_output)(void *ctx, void *map, __u64 index, const void *data,
					   __u64 size) = (void *)25;
