/* A process's JIT code, as its jitdump and its JIT map describe it. */
#pragma once

#include "symbols/jit/map.h"
#include "symbols/jit/unwind_info.h"
#include "symbols/jit/stdio_buffer.h"

struct jit_code {
	u32 pid;
	struct jit_process process;
	bool omits_frame_pointers; /* for certain */
	u64 read_at;		   /* when the files were last looked at */
	struct jit_map map;

	struct mapped_file dump_file; /* the path is owned, and NULL if there is no jitdump */
	bool dump_was_found, dump_refused;
	struct jit_dump dump;
	struct stdio_buffer buffer;
	struct jit_unwind_info unwind_info;
};

/* A runtime announces its jitdump by mapping it as code, under such a name. */
bool path_is_jit_dump(const char *path);

void jit_code_start(struct jit_code *code, const struct file_sources *sources, u32 pid);
void jit_code_add_dump(struct jit_code *code, const struct mapped_file *file);

/* Reads the files once; in a live run, again if they may have grown by `time`. */
void jit_code_read(struct jit_code *code, const struct file_sources *sources, u64 time);

/* The results of these are valid until the files are read again. */
bool jit_code_find(const struct jit_code *code, u64 time, u64 address, struct code_name *found);
const struct cfi_rule *jit_code_rule(struct jit_code *code, u64 time, u64 address);

void jit_code_free(struct jit_code *code);
