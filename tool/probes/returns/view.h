/*
 * A return program expects the registers of a uretprobe, where the return is done. Ours runs just
 * before, on the return instruction, so its reads of ip and sp are patched as it loads.
 */
#pragma once

#include "script/patch/code.h"

struct return_view {
	s16 return_size;     /* what a plain return takes off the stack */
	bool pops_arguments; /* some return takes more */
	bool is_patched;
};

/* For code_patch_on_load(), with a struct return_view. */
void view_patch(struct code *code, void *context);

/* What a loaded program does that would still go wrong, as in "it takes a stack"; or NULL. */
const char *view_find_fault(const struct return_view *view, const struct bpf_program *program);

bool program_sends_events(const struct bpf_program *program);
