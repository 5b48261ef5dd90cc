/* The hits on which the kernel skipped a program, because that one or another was running. */
#pragma once

#include "base/types.h"

struct bpf_object;
struct order;

/* 0 for a program that is not loaded. */
u64 skipped_hits(int program);

/* Adds a loss if the tool's own `object` has missed a fork, exec or exit: see task_hook.h. */
void skipped_report_task_hooks(const struct bpf_object *object, const char *job, u64 time,
			       struct order *order);
