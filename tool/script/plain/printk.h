/* bpf_printk() and BPF_SEQ_PRINTF(): the tool's side of include/bpftrace-lite/plain_printk.h. */
#pragma once

#include "script/object/output_calls.h"

/* Plans what the call sends, and gives it a row. */
int printk_add_call(struct script *script, const struct constant *call, struct error *err);

/* After loading: a notice if a program still writes to the kernel's trace_pipe. */
void printk_note_trace_pipe(const struct script *script);
