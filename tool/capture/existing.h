/*
 * Records for what was there before the capture began. Call each after the side-band event is
 * enabled, so that nothing falls in between. `event` lends its trailer; the time is 0.
 */
#pragma once

#include "timeline/order.h"

/* The kernel's and its modules' MMAP records. */
void existing_kernel(const struct event *event, struct order *order);

/* COMM for each thread of a process and, with `mappings`, MMAP2 and its command line. */
void existing_process(u32 pid, bool mappings, const struct event *event, struct order *order);
void existing_processes(bool mappings, const struct event *event, struct order *order);

/* KSYMBOL, BPF_EVENT and details of every loaded BPF program but the `own` ids; trampolines. */
void existing_bpf_programs(const u32_list *own, const struct event *event, struct order *order);

/* The same for one program of the run's scripts, at `origin`, each with PRIVATE_SCRIPT_SYMBOL. */
void existing_script_program(int fd, struct record_origin origin, const struct event *event,
			     struct order *order);
