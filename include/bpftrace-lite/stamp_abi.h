/*
 * For a sample's id, task and time the kernel makes a dozen function calls. Where the tool gives an
 * output call a stamp, the program sends this before the payload in their place. The rules of
 * abi.h apply.
 */
#pragma once

#include "abi.h"

#define BTL_STAMP_SHIFT 22 /* no thread id reaches these bits */
#define BTL_MAX_STAMP 1023

struct btl_stamped {
	__u64 ids;  /* bpf_get_current_pid_tgid(), with the stamp above the thread's id */
	__u64 time; /* bpf_ktime_get_ns() */
};

/* A larger payload gets no stamp: a slot of a per-CPU map has at most 32 KiB. */
#define BTL_MAX_STAMPED_PAYLOAD (BTL_MAX_PAYLOAD - sizeof(struct btl_stamped))
