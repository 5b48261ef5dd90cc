/*
 * Reaching system calls through raw_syscalls/sys_enter or sys_exit, whose records have the layout
 * of each call's own tracepoint. The kernel preempts no program there, and one link serves any
 * number of calls. In return, the program must pass over the other calls.
 */
#pragma once

#include "probes/probe.h"
#include "script/patch/code.h"

/* Decides whether the probe goes that way. If so, sets probe->syscalls. */
void syscall_filter_plan(struct probe *probe);

/* Appends code that returns at any other call, and otherwise leaves the context in r1. */
void syscall_filter_emit(const struct probe *probe, insn_list *code);

/* The number of the call at this site, or -1 if the site needs its own tracepoint. */
s64 syscall_filter_number(const struct probe *probe, const struct probe_site *site);

void syscall_filter_free(struct probe *probe);

/* The one tracepoint that stands for all the sites that have a number. */
const char *syscall_filter_tracepoint(const struct probe *probe);
