/* libdw runs a function's whole CFI program for each question, so its answers are kept. */
#include "symbols/dwarf/cfi.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "base/guard.h"

#define CACHED_RULES_MAX (1 << 16)

static struct cfi_rule no_rule;

/* Without section headers, libdw reads from this segment to the end of the file. */
static bool segment_fits(const struct elf_file *file)
{
	return file->header.e_shnum || lseek(file->fd, 0, SEEK_END) <= (off_t)ELF_SECTION_MAX;
}

void cfi_open(struct cfi *cfi, struct elf_file *file)
{
	struct elf_section section;

	cfi->file = *file;
	file->elf = NULL;
	if (elf_section_named(&cfi->file, ".eh_frame", &section) ?
		    elf_sections_fit(&cfi->file, ".eh_frame") :
		    !cfi->file.header.e_shnum && segment_fits(&cfi->file))
		cfi->eh_frame = dwarf_getcfi_elf(cfi->file.elf);
	elf_file_detach(&cfi->file);
}

static void free_rule(void *rule)
{
	if (rule != &no_rule)
		free(rule);
}

void cfi_close(struct cfi *cfi)
{
	table_free(&cfi->rules, free_rule);
	dwarf_cfi_end(TAKE(cfi->eh_frame));
	elf_file_close(&cfi->file);
}

static u8 register_number(u64 number)
{
	return MIN(number, UNWIND_REGISTERS);
}

static bool compile_frame(Dwarf_Frame *frame, struct cfi_value *value)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	if (count == 1 && ops->atom == DW_OP_bregx)
		*value = (struct cfi_value){ .base = register_number(ops->number),
					     .offset = (s64)ops->number2 };
	else
		*value = (struct cfi_value){ .expression = ops, .length = count };
	return true;
}

/* libdw writes simple rules into our array. An expression points into the CFI and lives as long. */
static struct cfi_value compile_saved(const Dwarf_Op *ops, size_t count, bool is_plain)
{
	const bool in_memory = ops[count - 1].atom != DW_OP_stack_value;

	if (!is_plain)
		return (struct cfi_value){ .expression = ops,
					   .length = count - !in_memory,
					   .in_memory = in_memory };
	if (ops->atom == DW_OP_regx)
		return (struct cfi_value){ .base = register_number(ops->number) };
	return (struct cfi_value){
		.base = CFI_FRAME,
		.offset = count > 1 && ops[1].atom == DW_OP_plus_uconst ? (s64)ops[1].number : 0,
		.in_memory = in_memory,
	};
}

static struct cfi_rule *compile(Dwarf_Frame *frame)
{
	AUTO_FREE struct cfi_rule *rule =
		xcalloc(1, sizeof(*rule) + UNWIND_REGISTERS * sizeof(*rule->saved));
	const int return_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal);

	if (return_register < 0 || return_register >= UNWIND_REGISTERS ||
	    !compile_frame(frame, &rule->frame))
		return &no_rule;
	rule->return_register = return_register;
	for (int number = 0; number < UNWIND_REGISTERS; number++) {
		Dwarf_Op plain[3], *ops;
		size_t count;

		if (dwarf_frame_register(frame, number, plain, &ops, &count))
			continue;
		if (count) {
			rule->saved[rule->count] = compile_saved(ops, count, ops == plain);
			rule->saved[rule->count++].target = number;
		} else if (ops && number == return_register) {
			/*
			 * Trust "undefined" only here: libdw also reports it for %rbx wherever a
			 * function does not touch that register.
			 */
			rule->is_outermost = true;
		}
	}
	return xmemdup(rule, sizeof(*rule) + rule->count * sizeof(*rule->saved));
}

static struct cfi_rule *look_up(Dwarf_CFI *information, u64 address)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;

	if (!information || dwarf_cfi_addrframe(information, address, &frame))
		return &no_rule;
	return compile(frame);
}

const struct cfi_rule *cfi_rule_at(struct cfi *cfi, u64 address, cfi_fallback *fallback,
				   void *context)
{
	struct cfi_rule *rule = table_get(&cfi->rules, address);

	if (unlikely(!rule)) {
		rule = look_up(cfi->eh_frame, address);
		if (rule == &no_rule) {
			u64 bias = 0;
			Dwarf_CFI *debug_frame = fallback(context, &bias);

			rule = look_up(debug_frame, address - bias);
		}
		if (cfi->rules.count == CACHED_RULES_MAX)
			table_free(&cfi->rules, free_rule);
		table_put(&cfi->rules, address, rule);
	}
	return rule == &no_rule ? NULL : rule;
}
