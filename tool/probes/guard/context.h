/*
 * Sending to the perf ring takes the program's context, which bpf_printk() and the ring buffer's
 * helpers do not have. So their macros load BTL_CONTEXT_MARK, and as a program loads, each function
 * on the way to such a load is made to keep the context on its stack and to hand it on.
 */
#pragma once

#include "probes/probe.h"

/* Before any other patch is asked for: those use the stack below what the program does. */
void context_provide(const struct script *script);

/* Refuses a program that has the mark, and whose section libbpf loads without our patches. */
int context_check(struct probe *probe, struct error *err);
