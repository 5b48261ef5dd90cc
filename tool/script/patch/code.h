/*
 * Changing a program on its way into the kernel, once libbpf has relocated it and appended the
 * functions that it calls. Any earlier, libbpf would still refer to instructions by their index.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/containers/vec.h"

typedef VEC(struct bpf_insn) insn_list;

struct insertion {
	u32 at, count;
};

typedef VEC(struct insertion) insertion_list;

struct code {
	insn_list insns;
	const struct btf *btf;
	struct bpf_prog_load_opts *options; /* with the function and line records */
	insertion_list insertions;	    /* in the order of their making */
};

/* Call it before any object is opened: libbpf picks a program's hook then, by its section. */
void code_hooks_install(void);

/* Our hook leaves this to do, which libbpf's own would. `name` is such as task. Sets errno. */
int code_aim_iterator(struct bpf_program *program, const char *name);

/* Whether a program of a section that libbpf knows gets its patches. */
bool code_can_patch(const char *section);

/* Has `patch` called as the program loads, after those asked for earlier. Cancelling drops all. */
void code_patch_on_load(const struct bpf_object *object, const struct bpf_program *program,
			void (*patch)(struct code *code, void *context), void *context);
void code_patch_cancel(const struct bpf_program *program);

/*
 * Takes `prefix` over, and puts it before the program's first instruction, after all patches. A
 * program that may be refused is first tried unchanged, which can take as long as loading it.
 */
void code_prefix_on_load(const struct bpf_object *object, const struct bpf_program *program,
			 insn_list *prefix, bool may_be_refused);

/* Says that its programs test for whatever CO-RE may not find, which spares them that trial. */
void code_trust_relocations(const struct bpf_object *object);

/* One more patch, which is made last, and so sees the prefix too. */
void code_finish_on_load(const struct bpf_object *object, const struct bpf_program *program,
			 void (*finish)(struct code *code));

/* How many instructions the prefix has, if it was put in. */
u32 code_prefix_size(const struct bpf_program *program);

/* The index that an instruction had before any was added. An added one gets that of the next. */
u32 code_original_index(const struct bpf_program *program, u32 index);

/* Where the function of this name starts, or -1. */
int code_find_function(const struct code *code, const char *name);

/* Where a jump, a call or a pointer to a function leads, or -1 for any other instruction. */
s64 code_target(const struct code *code, u32 at);

/* What jumped to `at` then runs the new instructions first. False if a jump would not reach. */
bool code_insert(struct code *code, u32 at, const insn_list *added);

/* The same at the start of a function, except that a loop back to there skips them. */
bool code_insert_at_entry(struct code *code, u32 at, const insn_list *added);

/* The same in place of one instruction, which is no jump. The last new one must be none either. */
bool code_replace(struct code *code, u32 at, const insn_list *added);
