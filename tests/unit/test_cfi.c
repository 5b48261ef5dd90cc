/* Unwind rules: libdw judges those of real files, and hostile ones must cost little. */
#include "unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "base/guard.h"
#include "symbols/cfi/cfi.h"
#include "symbols/dwarf/image.h"
#include "symbols/dwarf/unwind.h"
#include "symbols/jit/unwind_info.h"

#define RSP 7
#define RBP 6
#define RIP 16
#define CODE 0x1000
#define CODE_SIZE 0x100000

#define BYTES(...) cursor_over((const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ }))

/* So that this file's code has both. */
__asm__(".cfi_sections .eh_frame, .debug_frame");

const char *__asan_default_options(void);

/* An allocation by a hostile number ends the test. */
const char *__asan_default_options(void)
{
	return "max_allocation_size_mb=16";
}

static bool same_expression(const struct cfi_value *ours, const Dwarf_Op *ops, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ops[i].offset >= ours->length || ours->expression[ops[i].offset] != ops[i].atom)
			return false;
	return ours->expression && !ours->offset;
}

static bool same_frame(const struct cfi_value *ours, Dwarf_Frame *frame)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	if (count > 1 || ops->atom != DW_OP_bregx)
		return same_expression(ours, ops, count);
	return !ours->expression && ours->base == ops->number && (u64)ours->offset == ops->number2;
}

static const struct cfi_value *saved_in(const struct cfi_rule *rule, u8 number)
{
	for (u32 i = 0; i < rule->count; i++)
		if (rule->saved[i].target == number)
			return &rule->saved[i];
	return NULL;
}

/* libdw gives any rule as an expression, and a simple one in the caller's array. */
static bool same_register(const struct cfi_rule *rule, Dwarf_Frame *frame, u8 number)
{
	const struct cfi_value *ours = saved_in(rule, number);
	Dwarf_Op simple[3], *ops;
	bool in_memory;
	size_t count;

	if (dwarf_frame_register(frame, number, simple, &ops, &count))
		return false;
	if (!count)
		return !ours && (number != rule->return_register || rule->is_outermost == !!ops);
	in_memory = ops[count - 1].atom != DW_OP_stack_value;
	count -= !in_memory;
	/* It spells out that the caller's stack pointer is the frame's address. */
	if (!ours)
		return ops == simple && count == 1 && !in_memory;
	if (ops == simple && ops->atom == DW_OP_regx)
		return ours->base == MIN(ops->number, UNWIND_REGISTERS) && !ours->in_memory;
	if (ours->in_memory != in_memory)
		return false;
	if (ops != simple)
		return same_expression(ours, ops + 1, count - 1);
	return ours->base == CFI_FRAME && (u64)ours->offset == (count > 1 ? ops[1].number : 0);
}

static bool same_rule(const struct cfi_rule *ours, Dwarf_Frame *frame)
{
	bool is_signal;

	if (!ours || !frame)
		return !ours && !frame;
	for (u8 number = 0; number < UNWIND_REGISTERS; number++)
		if (!same_register(ours, frame, number))
			return false;
	return dwarf_frame_info(frame, NULL, NULL, &is_signal) == ours->return_register &&
	       is_signal == ours->is_signal && same_frame(&ours->frame, frame);
}

/* At both ends of each of libdw's rows, and at each address that has none. Counts the rows. */
static u32 compare_rows(const char *path, Elf *elf, struct cfi *ours, Dwarf_CFI *theirs)
{
	GElf_Phdr code;
	u32 rows = 0;

	for (int i = 0; gelf_getphdr(elf, i, &code); i++) {
		if (code.p_type != PT_LOAD || !(code.p_flags & PF_X))
			continue;
		for (Dwarf_Addr at = code.p_vaddr, end; at < code.p_vaddr + code.p_memsz;
		     at = end) {
			AUTO_FREE Dwarf_Frame *frame = NULL;

			end = at + 1;
			if (!dwarf_cfi_addrframe(theirs, at, &frame))
				dwarf_frame_info(frame, NULL, &end, NULL);
			if (!same_rule(cfi_rule_at(ours, at), frame) ||
			    !same_rule(cfi_rule_at(ours, end - 1), frame))
				fail_msg("%s differs from %#lx to %#lx", path, at, end);
			rows += !!frame;
		}
	}
	return rows;
}

static u32 compare_eh_frame(const char *path, int our_fd)
{
	AUTO(elf_file_close) struct elf_file file = {}, reference = {};
	AUTO(cfi_free) struct cfi ours = {};
	Dwarf_CFI *theirs;
	u32 rows;

	assert_true(elf_file_open(&file, our_fd));
	assert_true(elf_file_open(&reference, open(path, O_RDONLY)));
	cfi_read_eh_frame(&ours, &file);
	theirs = dwarf_getcfi_elf(reference.elf);
	rows = compare_rows(path, reference.elf, &ours, theirs);
	dwarf_cfi_end(theirs);
	return rows;
}

static int compare_loaded(struct dl_phdr_info *object, size_t size, void *compared)
{
	const char *path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";

	(void)size;
	if (!*object->dlpi_name || strstr(path, "/libc.so") || strstr(path, "/ld-linux")) {
		assert_true(compare_eh_frame(path, open(path, O_RDONLY)) > 500);
		++*(u32 *)compared;
	}
	return 0;
}

static void loaded_files_read_as_in_libdw(void **state)
{
	u32 compared = 0;

	(void)state;
	dl_iterate_phdr(compare_loaded, &compared);
	assert_int_equal(compared, 3);
}

static void other_machines_read_as_in_libdw(void **state)
{
	static const char *const paths[] = { "tests/fuzz/inputs/elf_files/arm64",
					     "tests/fuzz/inputs/elf_files/i386" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_true(compare_eh_frame(paths[i], open(paths[i], O_RDONLY)) > 5);
}

static void a_file_needs_either_its_sections_or_its_table(void **state)
{
	const char *path = "/proc/self/exe";

	(void)state;
	for (int has_sections = 0; has_sections < 2; has_sections++) {
		AUTO_CLOSE int fd = open(path, O_RDONLY);
		const size_t size = lseek(fd, 0, SEEK_END);
		Elf64_Ehdr *header = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
		Elf64_Phdr *segments = (void *)((char *)header + header->e_phoff);

		if (!has_sections)
			header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
		for (u32 i = 0; has_sections && i < header->e_phnum; i++)
			if (segments[i].p_type == PT_GNU_EH_FRAME)
				segments[i].p_type = PT_NULL;
		assert_true(compare_eh_frame(path, elf_image_fd(header, size)) > 500);
		munmap(header, size);
	}
}

static void debug_frame_reads_as_in_libdw(void **state)
{
	AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY);
	AUTO(elf_file_close) struct elf_file file = {};
	AUTO(cfi_free) struct cfi ours = {};
	Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);

	(void)state;
	assert_true(elf_file_open(&file, dup(fd)));
	cfi_read_debug_frame(&ours, &file);
	assert_true(compare_rows("its own", file.elf, &ours, dwarf_getcfi(dwarf)) > 50);
	dwarf_end(dwarf);
}

/* How a made-up section is spelt. */
struct form {
	bool is_debug_frame, is_wide;
	struct cursor head;	    /* of the CIE, from its version to its program */
	struct cursor augmentation; /* of the FDE */
};

static void add_entry(struct out *out, const struct form *form, u64 id, const struct out *body)
{
	const size_t id_size = form->is_wide && form->is_debug_frame ? 8 : 4;
	const u64 length = id_size + body->size;

	if (form->is_wide)
		out_repeat(out, (char)0xff, 4);
	out_bytes(out, &length, form->is_wide ? 8 : 4);
	out_bytes(out, &id, id_size);
	out_bytes(out, body->data, body->size);
}

static void add_bytes(struct out *out, struct cursor bytes)
{
	out_bytes(out, bytes.at, cursor_left(&bytes));
}

/* One x86-64 function at CODE. `form` may be NULL for the plainest. */
static void make_section(struct out *out, const struct form *form, struct cursor program)
{
	const struct form plain = { .head = BYTES(1, 0, 1, 0x78, RIP) };
	AUTO(out_free) struct out common = {}, own = {};

	form = form ?: &plain;
	add_bytes(&common, form->head);
	add_bytes(&common, BYTES(DW_CFA_def_cfa, RSP, 8, DW_CFA_offset + RIP, 1));
	add_entry(out, form, form->is_debug_frame ? UINT64_MAX : 0, &common);
	out_bytes(&own, (u64[]){ CODE, CODE_SIZE }, 2 * sizeof(u64));
	add_bytes(&own, form->augmentation);
	add_bytes(&own, program);
	add_entry(out, form, form->is_debug_frame ? 0 : out->size + (form->is_wide ? 12 : 4), &own);
}

static void load(struct cfi *cfi, const struct form *form, struct cursor program)
{
	const bool is_debug = form && form->is_debug_frame;
	struct image_section section = { .name = is_debug ? ".debug_frame" : ".eh_frame" };
	AUTO(elf_file_close) struct elf_file file = {};
	AUTO(out_free) struct out bytes = {};

	make_section(&bytes, form, program);
	section.data = bytes.data;
	section.size = bytes.size;
	assert_true(elf_file_open(&file, elf_image_of_sections(EM_X86_64, &section, 1)));
	(is_debug ? cfi_read_debug_frame : cfi_read_eh_frame)(cfi, &file);
}

/* Of the frame at the start of the function, or -1 if there is no rule. */
static s64 frame_size(const struct form *form, struct cursor program)
{
	AUTO(cfi_free) struct cfi cfi = {};
	const struct cfi_rule *rule;

	load(&cfi, form, program);
	assert_null(cfi_rule_at(&cfi, CODE - 1));
	assert_null(cfi_rule_at(&cfi, CODE + CODE_SIZE));
	rule = cfi_rule_at(&cfi, CODE);
	if (!rule)
		return -1;
	assert_int_equal(rule->count, 1);
	assert_int_equal(saved_in(rule, RIP)->offset, -8);
	return rule->frame.offset;
}

static void rare_forms_are_read(void **state)
{
	const struct form forms[] = {
		{ false, true, BYTES(1, 0, 1, 0x78, RIP), {} },
		{ true, true, BYTES(3, 0, 1, 0x78, RIP | 0x80, 0), {} },
		{ true, false, BYTES(4, 0, 8, 0, 1, 0x78, RIP), {} },
		{ true, false, BYTES(1, 'S', 0, 1, 0x78, RIP), {} },
		{ false, false, BYTES(1, 'z', 'B', 'G', 'R', 0, 1, 0x78, RIP, 1, DW_EH_PE_udata8),
		  BYTES(0) },
		{ false, false,
		  BYTES(1, 'z', 'P', 'L', '?', 0, 1, 0x78, RIP, 5, DW_EH_PE_uleb128, 0x81, 1, 0, 9),
		  BYTES(2, 0x3f, 0x3f) },
	};
	const struct cursor program = BYTES(DW_CFA_AARCH64_negate_ra_state, DW_CFA_GNU_args_size, 9,
					    DW_CFA_def_cfa_offset_sf, 0x7d);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		assert_int_equal(frame_size(&forms[i], program), 24);
}

static void a_huge_register_number_costs_nothing(void **state)
{
	/* .cfi_offset 20000000, -8 and the like, for a register that is RIP in its low bits too. */
	const struct cursor program =
		BYTES(DW_CFA_offset_extended, 0x80, 0xda, 0xc4, 0x09, 1, DW_CFA_undefined,
		      0x80 | RIP, 0x80, 0x80, 0x80, 0x10, DW_CFA_register, 0xff, 0xff, 0xff, 0x7f,
		      1, DW_CFA_def_cfa_offset, 32);
	AUTO(jit_unwind_info_free) struct jit_unwind_info info = {};
	AUTO(out_free) struct out bytes = {};
	struct jit_function function = {};

	(void)state;
	assert_int_equal(frame_size(NULL, program), 32);
	make_section(&bytes, NULL, program);
	function.eh_frame = (u8 *)bytes.data;
	function.eh_frame_size = bytes.size;
	assert_int_equal(jit_dumped_rule(&info, &function, CODE)->frame.offset, 32);
}

static s64 frame_size_after(u8 opcode, size_t times)
{
	AUTO(out_free) struct out program = {};

	out_repeat(&program, (char)opcode, times);
	return frame_size(NULL, cursor_over(program.data, program.size));
}

static void faulty_programs_give_no_rule(void **state)
{
	(void)state;
	assert_int_equal(frame_size_after(DW_CFA_remember_state, CFI_REMEMBERED_MAX), 8);
	assert_int_equal(frame_size_after(DW_CFA_remember_state, CFI_REMEMBERED_MAX + 1), -1);
	assert_int_equal(frame_size_after(DW_CFA_restore_state, 1), -1);
	assert_int_equal(frame_size_after(DW_CFA_nop, CFI_ENTRY_MAX - 20), 8);
	assert_int_equal(frame_size_after(DW_CFA_nop, CFI_ENTRY_MAX), -1);
	assert_int_equal(frame_size_after(0x3f, 1), -1);
	assert_int_equal(frame_size_after(DW_CFA_def_cfa, 2), -1);
	assert_int_equal(frame_size_after(DW_CFA_offset, 100), -1); /* a number without end */
	assert_int_equal(frame_size(NULL, BYTES(DW_CFA_def_cfa_expression, 2, DW_OP_lit0)), -1);
}

static void a_frame_needs_a_register_again_after_an_expression(void **state)
{
	(void)state;
	assert_int_equal(frame_size(NULL, BYTES(DW_CFA_def_cfa_expression, 1, DW_OP_lit0,
						DW_CFA_def_cfa_register, RBP)),
			 8);
	assert_int_equal(frame_size(NULL, BYTES(DW_CFA_def_cfa_expression, 1, DW_OP_lit0,
						DW_CFA_def_cfa_offset, 16)),
			 -1);
}

static void a_hostile_table_finds_nothing_wrong(void **state)
{
	AUTO(out_free) struct out bytes = {};
	struct cfi_section section = { .address = 0x100 };
	u32 found = 0;

	(void)state;
	make_section(&bytes, NULL, BYTES(DW_CFA_def_cfa_offset, 16));
	section.data = (u8 *)bytes.data;
	section.size = bytes.size;
	for (s32 offset = -64; offset < 128; offset++) {
		const s32 words[] = { 0x3b030301, 0x100, 1, 0, 0x100 + offset };
		const struct cfi_section header = { .data = (u8 *)words, .size = sizeof(words) };
		cfi_index index = {};
		struct cfi_entry entry;

		cfi_index_make(&index, &section, &header);
		assert_false(cfi_index_find(&index, &section, 1, &entry));
		found += cfi_index_find(&index, &section, CODE, &entry);
		vec_free(&index);
	}
	assert_int_equal(found, 1);
}

static void the_cache_of_rules_is_bounded(void **state)
{
	AUTO(out_free) struct out program = {};
	AUTO(cfi_free) struct cfi cfi = {};
	const size_t most = CFI_CACHE_MAX / cfi_rule_size(UNWIND_REGISTERS);

	(void)state;
	for (u8 number = 0; number < UNWIND_REGISTERS; number++)
		add_bytes(&program, BYTES(DW_CFA_offset + number, 1));
	load(&cfi, NULL, cursor_over(program.data, program.size));
	for (u64 address = CODE; address < CODE + most + 10; address++)
		assert_int_equal(cfi_rule_at(&cfi, address)->count, UNWIND_REGISTERS);
	assert_int_equal(cfi.rules.count, 10);
}

static u64 evaluate(u64 pc, u64 frame, struct cursor code)
{
	static const u64 stack[] = { 11, 22, 33 };
	const struct unwind unwind = {
		.known = 1 << RSP | 1 << RIP,
		.registers = { [RSP] = 0x7000, [RIP] = pc },
		.stack = (const u8 *)stack,
		.stack_start = 0x7000,
		.stack_size = sizeof(stack),
	};
	u64 value;

	return unwind_evaluate(&unwind, code, frame, &value) ? value : UINT64_MAX;
}

static void expressions_are_evaluated(void **state)
{
	/* A stub of the PLT has pushed a word from its eleventh byte on. */
	const struct cursor plt = BYTES(DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and,
					DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus);
	const struct cursor realigned = BYTES(DW_OP_const1s, 0xc0, DW_OP_and, DW_OP_const4s, 0xf8,
					      0xff, 0xff, 0xff, DW_OP_plus);

	(void)state;
	assert_int_equal(evaluate(0x102a, 0, plt), 0x7008);
	assert_int_equal(evaluate(0x102b, 0, plt), 0x7010);
	assert_int_equal(evaluate(0, 0x7050, realigned), 0x7038);
	assert_int_equal(evaluate(0, 0, realigned), UINT64_MAX);
	assert_int_equal(
		evaluate(0, 0,
			 BYTES(DW_OP_bregx, RSP, 16, DW_OP_deref, DW_OP_plus_uconst, 0x80, 1)),
		33 + 128);
	assert_int_equal(evaluate(0, 0, BYTES(DW_OP_breg7, 0x78, DW_OP_deref)), UINT64_MAX);
	assert_int_equal(evaluate(0, 0, BYTES(DW_OP_breg0 + RBP, 0)), UINT64_MAX);
	assert_int_equal(evaluate(0, 1, BYTES(DW_OP_skip, 0xfd, 0xff)), UINT64_MAX);
	assert_int_equal(evaluate(0, 0, BYTES(DW_OP_const2u, 1)), UINT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(loaded_files_read_as_in_libdw),
		cmocka_unit_test(other_machines_read_as_in_libdw),
		cmocka_unit_test(a_file_needs_either_its_sections_or_its_table),
		cmocka_unit_test(debug_frame_reads_as_in_libdw),
		cmocka_unit_test(rare_forms_are_read),
		cmocka_unit_test(a_huge_register_number_costs_nothing),
		cmocka_unit_test(faulty_programs_give_no_rule),
		cmocka_unit_test(a_frame_needs_a_register_again_after_an_expression),
		cmocka_unit_test(a_hostile_table_finds_nothing_wrong),
		cmocka_unit_test(the_cache_of_rules_is_bounded),
		cmocka_unit_test(expressions_are_evaluated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
