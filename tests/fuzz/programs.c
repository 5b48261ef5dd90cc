/* A traced program's ELF file, through all that names its frames, unwinds them or probes it. */
#include <fcntl.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/arguments/layout.h"
#include "probes/returns/places.h"
#include "probes/returns/walk.h"
#include "probes/usdt/variables.h"
#include "probes/user/copies.h"
#include "probes/user/dynamic.h"
#include "script/state.h"
#include "symbols/debug/split_file.h"
#include "symbols/dso_set.h"
#include "symbols/dwarf/unwind.h"
#include "symbols/held/extract.h"

#include "targets.h"
#include "time_share.h"

/* The file is at this descriptor, so a seed can name itself as its debug file or split unit. */
#define OWN_FD 900
#define OWN_FOLDER "/proc/self/fd"
#define OWN_NAME "/900"

#define FUNCTIONS_TRIED 24
#define PLACES_IN_FUNCTION 4
#define STACK_START 0x1000

static const struct script_host no_target;

void unwind_anything(const struct cfi_rule *rule)
{
	static const char *const machines[] = { "x86_64", "aarch64" };
	u64 words[64];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = STACK_START + sizeof(u64) * i;
	for (size_t i = 0; rule && i < ARRAY_SIZE(machines); i++) {
		const struct unwind_arch *arch = unwind_arch_named(machines[i]);
		struct register_places places;
		struct unwind unwind;

		if (!unwind_find_places(&places, arch, UINT64_MAX))
			abort();
		unwind_start(&unwind, arch, &places, words, (const u8 *)words, sizeof(words));
		unwind_has_own_frame(&unwind, rule);
		unwind_by_rule(&unwind, rule);
	}
}

static void read_text(const char *text)
{
	if (text && strlen(text) > ELF_SECTION_MAX)
		abort();
}

static void describe_frame(struct dso *dso, u64 offset)
{
	const struct inlined_calls *calls = dso_inlined_calls(dso, offset);
	struct code_name name;

	if (dso_find_name(dso, offset, 0, 0, &name))
		read_text(name.name);
	read_text(dso_source_line(dso, offset).path);
	for (u32 i = 0; calls && i < calls->count; i++)
		read_text(calls->items[i].site.path);
	unwind_anything(dso_unwind_rule(dso, offset, 0));
	dso_go_frame(dso, offset);
}

static void describe_frames(const struct user_functions *functions)
{
	AUTO(dso_set_free) struct dso_set set = { .sources.symfs = OWN_FOLDER };
	struct dso *dso = dso_set_file(&set, &(struct file_identity){ .mapped.path = OWN_NAME });

	describe_frame(dso, functions->file.header.e_entry);
	for (size_t i = 0; i < MIN(functions->all.count, FUNCTIONS_TRIED); i++) {
		const struct user_function *function = &functions->all.items[i];

		for (u32 n = 0; n < PLACES_IN_FUNCTION; n++)
			describe_frame(dso,
				       function->offset + function->size / PLACES_IN_FUNCTION * n);
	}
	refcount_put(&dso->refs);
}

static void find_returns(struct linkage *linkage, const struct user_function *function)
{
	struct elf_code *code = &linkage->probed.code;
	mark_list marks = {};
	struct error err;
	u16 depth;

	place_cheap_entry(code, place_entry(code, function->address), &depth);
	walk_finds_loop(linkage, function->address);
	walk_check_boundary(linkage, function->address, function->address + function->size / 2,
			    &err);
	walk_function(linkage, function->address, &marks, &err);
	vec_for_each(mark, &marks)
		if (mark->kind == MARK_RETURN)
			place_cheap_exit(&mark->place.module->code, mark->place.address, true);
	vec_free(&marks);
}

static void follow_code(const struct user_functions *functions, const user_function_refs *chosen)
{
	AUTO(linkage_close) struct linkage linkage = {};
	struct error err;

	if (linkage_open(&linkage, OWN_FD, functions, &no_target, &err))
		return;
	vec_for_each(function, chosen)
		find_returns(&linkage, *function);
}

static void describe_and_free(struct layout *layout)
{
	AUTO(out_free) struct out text = {};

	layout_describe(layout, "", &text);
	layout_free(layout);
}

static void place_arguments(const struct user_functions *functions, struct subprograms *subprograms,
			    const user_function_refs *chosen)
{
	inlined_copy_list copies = {};
	struct layout layout;

	vec_for_each(function, chosen) {
		layout_of_function(functions, subprograms, *function, &layout);
		describe_and_free(&layout);
	}
	if (subprograms)
		subprograms_find_inlined(subprograms, chosen, "inlined", &copies);
	vec_for_each(copy, &copies) {
		code_may_jump_to(functions, copy->somewhere, copy->entry, copy->entry);
		layout_of_inlined(functions, subprograms, copy, &layout);
		describe_and_free(&layout);
	}
	vec_free(&copies);
}

static void probe_functions(const struct user_functions *functions)
{
	struct subprograms *subprograms = subprograms_open(functions);
	user_function_refs chosen = {};

	user_functions_find(functions, "*", &chosen);
	chosen.count = MIN(chosen.count, FUNCTIONS_TRIED);
	copies_drop_repeats(functions, &chosen);
	vec_for_each(function, &chosen)
		copies_find_folded(functions, &chosen, *function);
	place_arguments(functions, subprograms, &chosen);
	/* Decoding needs no DWARF, and each is slow enough alone. */
	if (!subprograms)
		follow_code(functions, &chosen);
	subprograms_forget();
	vec_free(&chosen);
}

static void read_usdt_notes(const struct user_functions *functions)
{
	struct usdt_argument arguments[USDT_ARGUMENTS_MAX];
	usdt_note_list notes = {};

	usdt_notes_read(&functions->file, &notes);
	vec_for_each(note, &notes) {
		usdt_note_matches(note, "a:*");
		usdt_semaphore_is_mapped_twice(&functions->file, note->semaphore);
		usdt_site_arguments(functions, note, arguments);
	}
	vec_free(&notes);
}

/* As a .dwp, whose entry point stands for the id of the wanted unit. */
static void read_package(void)
{
	AUTO(split_file_close) struct split_file package = {};
	AUTO(elf_file_close) struct elf_file file = {};

	if (elf_file_open(&file, fcntl(OWN_FD, F_DUPFD_CLOEXEC, 0)) &&
	    file.header.e_type == ET_REL && split_file_open(&package, &file))
		guard_close(&(int){ split_file_unit(&package, package.file.header.e_entry) });
}

static void make_extract(void)
{
	AUTO(out_free) struct out extract = {};

	if (extract_make(OWN_FD, true, 1 << 20, &extract) == EXTRACT_MADE) {
		AUTO_CLOSE int fd = extract_open(cursor_over(extract.data, extract.size));

		if (fd < 0)
			abort();
	}
}

static void read_program(struct cursor input)
{
	AUTO_CLOSE int image = elf_image_fd(input.at, cursor_left(&input));
	AUTO_CLOSE int fd = fcntl(image, F_DUPFD_CLOEXEC, OWN_FD);
	AUTO(user_functions_free) struct user_functions functions = {};
	struct error err;

	if (fd != OWN_FD)
		abort();
	if (user_functions_read(fd, OWN_FOLDER OWN_NAME, &no_target, &functions, &err))
		return;
	free(elf_dynamic_string(fd, DT_RUNPATH));
	describe_frames(&functions);
	probe_functions(&functions);
	read_usdt_notes(&functions);
	read_package();
	make_extract();
}

void fuzz_elf_files(struct cursor input)
{
	static struct time_share of_scripts;
	struct cursor rest = input;
	Elf64_Ehdr header;

	cursor_copy(&rest, &header, sizeof(header));
	if (header.e_machine != EM_BPF) {
		read_program(input);
	} else if (time_share_begin(&of_scripts, 8)) {
		open_compiled_script(input);
		time_share_end(&of_scripts);
	}
}
