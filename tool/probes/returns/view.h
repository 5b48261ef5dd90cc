/* Whether a program can tell a probe on a return instruction from one just after it. */
#pragma once

#include <stdbool.h>

struct bpf_program;

/* It can if it may read the stack or instruction pointer, or take a stack itself. It must be
 * loaded. */
bool program_sees_return(const struct bpf_program *program);
bool program_reads_stack_pointer(const struct bpf_program *program);
