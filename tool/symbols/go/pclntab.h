/* The Go runtime's own table of functions, which stripping leaves in place. Go 1.18 and later. */
#pragma once

#include "symbols/elf/file.h"
#include "symbols/symbol_table.h"

struct go_function {
	const char *name; /* valid while the file is open */
	u64 address, size;
	bool is_assembly;
};

typedef VEC(struct go_function) go_function_list;

/* A stretch of code in which a function's frame has one size. */
struct go_frame {
	u64 start;
	u32 length;
	u32 size : 30;	      /* how far the stack pointer is below its value at the entry */
	u32 is_assembly : 1;  /* so it may have switched stacks */
	u32 is_outermost : 1; /* of a goroutine or thread */
};

typedef VEC(struct go_frame) go_frame_list;

bool elf_is_go(const struct elf_file *file);

/* Appends the functions in the order of their addresses; none if there is no sound table. */
void go_functions_read(const struct elf_file *file, go_function_list *functions);

/* The same, for naming frames. */
void go_add_symbols(struct symbol_table *table, const struct elf_file *file);

/* Appends them in order. */
void go_frames_read(const struct elf_file *file, go_frame_list *frames);
const struct go_frame *go_frames_find(const go_frame_list *frames, u64 address); /* or NULL */
