/* What the macros of probes.h and counters.h tell the tool. Compiled objects depend on it. */
#pragma once

/* A one-byte constant for each ON_ENTRY or ON_RETURN program: the tool says what its context is. */
#define BTL_FORM_PREFIX "btl_form_"
#define BTL_FORM_REGISTERS 0  /* a kprobe or uprobe */
#define BTL_FORM_TRAMPOLINE 1 /* fentry or fexit */
#define BTL_FORM_SYSCALL 2    /* a system call's tracepoint */

/* Another: the bytes of a kernel function's result, negative if it is signed, and 0 for void. */
#define BTL_RESULT_SIZE_PREFIX "btl_result_size_"

/* For each COUNTER: its perf_event_array, its event's name, and a map that counts failed reads. */
#define BTL_COUNTER_PREFIX "btl_counter_"
#define BTL_COUNTED_PREFIX "btl_counted_"
#define BTL_UNREAD_PREFIX "btl_unread_"
