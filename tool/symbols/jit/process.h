/* The process that wrote a JIT map or a jitdump, and whether to believe such a file. */
#pragma once

#include <sys/stat.h>

#include "symbols/elf/locate.h"

#define JIT_FILE_MAX (1ULL << 30)

struct jit_process {
	u32 inner_pid; /* in its own namespace; 0 if we never saw the process */
	uid_t owner;
	time_t started; /* or 0 */
};

void jit_process_look(struct jit_process *process, u32 pid);

/* Anyone can make a file in /tmp, or a hard link there. Returns why not to use it, or NULL. */
const char *jit_process_distrusts(const struct jit_process *process,
				  const struct file_sources *sources, const struct stat *status);
