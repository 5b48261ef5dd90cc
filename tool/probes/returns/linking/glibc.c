#include "probes/returns/linking/glibc.h"

/* struct _IO_jump_t: two unused words, and then the methods of a kind of stream. */
#define UNUSED_WORDS 2
#define STREAM_METHODS 19
#define MOST_PADDING 8 /* words between two such tables */

/* These jump through a hook that only a statically linked program sets, for its own dlopen(). */
static bool is_dlfcn(const struct elf_code *code, const struct body *body)
{
	static const char *const names[] = { "dlopen",	"dlmopen", "dlclose", "dlsym", "dlvsym",
					     "dlerror", "dladdr",  "dladdr1", "dlinfo" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct user_function *function =
			user_function_named(code->functions, names[i]);

		if (function && function->address == body->start)
			return true;
	}
	return false;
}

static bool is_stream_table(struct module *module, u64 address)
{
	const u64 word = elf_code_word_size(&module->code);
	u32 methods = 0;

	for (u32 i = 0; i < UNUSED_WORDS + STREAM_METHODS; i++) {
		const u64 pointer = module_pointer(module, address + i * word);

		if (pointer && (i < UNUSED_WORDS || !elf_code_offset(&module->code, pointer)))
			return false;
		methods += pointer != 0;
	}
	return methods > 1;
}

static void add_stream_methods(struct module *module, u64 table, u64 offset, place_list *targets)
{
	const u64 word = elf_code_word_size(&module->code);
	struct elf_section section;
	const bool is_array =
		!elf_section_named(&module->code.functions->file, "__libc_IO_vtables", &section);

	while (is_stream_table(module, table)) {
		const u64 method = module_pointer(module, table + offset);

		if (method)
			vec_push(targets, (struct place){ module, method });
		table += (UNUSED_WORDS + STREAM_METHODS) * word;
		/* Before glibc 2.38 they are padded, and all have their first method. */
		if (is_array)
			continue;
		for (u32 i = 0;
		     i < MOST_PADDING && !module_pointer(module, table + UNUSED_WORDS * word); i++)
			table += word;
	}
}

static bool is_stream_method(struct module *module, u64 address)
{
	const u64 word = elf_code_word_size(&module->code);
	place_list methods = {};
	bool found = false;

	for (u64 i = UNUSED_WORDS; i < UNUSED_WORDS + STREAM_METHODS; i++)
		add_stream_methods(module, module->stream_tables, i * word, &methods);
	vec_for_each(method, &methods)
		found |= method->address == address;
	vec_free(&methods);
	return found;
}

bool glibc_member_targets(struct module *module, const struct body *body, u64 offset,
			  place_list *targets)
{
	const instruction_list *listing = elf_code_listing(&module->code, body);

	if (!module->is_glibc)
		return false;
	if (is_dlfcn(&module->code, body))
		return true;
	if (offset >= (u64)(UNUSED_WORDS + STREAM_METHODS) * elf_code_word_size(&module->code))
		return false;
	/* stdio checks that a stream's table is one of its own, so it names the first of those. */
	vec_for_each(instruction, listing) {
		const u64 table =
			module_address_taken(module, value_of(instruction, listing->items));

		if (table && is_stream_table(module, table)) {
			module->stream_tables = table;
			add_stream_methods(module, table, offset, targets);
		}
	}
	/* Wide streams have no such check. */
	if (!targets->count && module->stream_tables && is_stream_method(module, body->start))
		add_stream_methods(module, module->stream_tables, offset, targets);
	return targets->count;
}
