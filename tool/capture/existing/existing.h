/*
 * Records for what was there before the capture began. Call each after the side-band events are
 * enabled, so that nothing falls in between. They have `event`'s trailer, and time 0.
 */
#pragma once

#include "capture/plan/needs.h"
#include "capture/sideband/file_details.h"
#include "symbols/kernel/running_kernel.h"
#include "timeline/order/order.h"

struct existing {
	const struct event *event;
	struct order *order;
	struct running_kernel *kernel; /* not yet read */
	const struct needs *needs;
	struct file_details files;
	u64 time; /* of the records about tasks, if those are read again during the run */
};

/* The kernel's and its modules' MMAP records. */
void existing_kernel(const struct existing *existing);

/* COMM for each thread of a process and, if needed, its mappings and command line. */
void existing_process(struct existing *existing, u32 pid);
void existing_processes(struct existing *existing);

/* Appends just the mappings, as a thread of it has them, and the details of their files. */
void existing_mappings(struct existing *existing, u32 pid, u32 tid, struct out *records);

/* The ids of all loaded BPF programs. Returns -1 with errno set if we may not know them. */
int existing_program_ids(u32_list *ids);

/* KSYMBOL, BPF_EVENT and the details of these. */
void existing_programs(const struct existing *existing, const u32_list *ids);

/* KSYMBOL for BPF trampolines and dispatchers, which only kallsyms knows. */
void existing_trampolines(const struct existing *existing);
