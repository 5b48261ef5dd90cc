/*
 * Recent kernels inline bpf_get_current_task_btf(), but not bpf_get_current_pid_tgid(), which
 * nearly every hit calls. With return thunks, that call is a tenth of what a tracepoint costs.
 */
#pragma once

#include "base/containers/out.h"
#include "script/patch/code.h"

/* Whether that pays on this kernel, and is allowed under the licence of the compiled object. */
bool task_ids_can_inline(const struct out *image);

/* Replaces each such call by loads from the task. */
void task_ids_inline(struct code *code);
