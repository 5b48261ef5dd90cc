/* The decoding of instructions that libcapstone may not know, and finding jump tables. */
#include "unit.h"

#include <capstone.h>
#include <elf.h>

#include "probes/returns/decode/jump_bytes.h"
#include "probes/returns/decode/values.h"

#define START 0x1000
#define BYTES(text) (const u8 *)(text), sizeof(text) - 1

static instruction_list decode_all(u16 machine, const u8 *code, size_t size)
{
	struct decoder decoder = { .machine = machine };
	instruction_list listing = {};

	if (machine == EM_AARCH64)
		cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &decoder.handle);
	else
		cs_open(CS_ARCH_X86, machine == EM_386 ? CS_MODE_32 : CS_MODE_64, &decoder.handle);
	cs_option(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder.scratch = cs_malloc(decoder.handle);
	for (size_t at = 0; at < size;) {
		struct instruction instruction = { .address = START + at };

		if (!(machine == EM_AARCH64 ? decode_arm64 : decode_x86)(&decoder, code + at,
									 size - at, &instruction))
			break;
		vec_push(&listing, instruction);
		at += instruction.size;
	}
	cs_free(decoder.scratch, 1);
	cs_close(&decoder.handle);
	return listing;
}

static void test_new_x86_instructions_have_their_length(void **state)
{
	static const struct {
		const u8 *code;
		size_t size;
		bool is_unprobeable;
	} cases[] = {
		{ BYTES("\xc5\xf8\x77"), true },		     /* vzeroupper */
		{ BYTES("\xc5\xfb\x93\xc0"), true },		     /* kmovd %k0, %eax */
		{ BYTES("\x62\xe2\x7d\x28\x7a\xce"), true },	     /* vpbroadcastb %esi, %ymm17 */
		{ BYTES("\x62\xf3\x7d\x20\x3f\x47\x01\x00"), true }, /* vpcmpeqb 32(%rdi), ... */
		{ BYTES("\xc5\xfd\x6f\x05\xc3\xc3\xc3\x00"), true }, /* vmovdqa X(%rip), %ymm0 */
		{ BYTES("\xc5\xfe\x6f\x04\xc5\xc3\xc3\xc3\x00"),
		  true },				  /* vmovdqu X(,%rax,8), ... */
		{ BYTES("\xc5\xf9\x70\xc0\xc3"), true },  /* vpshufd $0xc3, ... */
		{ BYTES("\xf3\x48\x0f\x1e\xc8"), false }, /* rdsspq %rax */
		{ BYTES("\x0f\x01\xee"), false },	  /* rdpkru */
		{ BYTES("\xf0\xff\x0f"), true },	  /* lock decl (%rdi) */
		{ BYTES("\x0f\x1f\x40\x00"), false },	  /* nopl 0(%rax) */
		{ BYTES("\x0f\x1f\x44\x00\x00"), true },  /* nopl 0(%rax,%rax) */
		{ BYTES("\x66\x90"), false },		  /* xchg %ax, %ax */
		{ BYTES("\x0f\x05"), true },		  /* syscall */
		{ BYTES("\x66\x9c"), true },		  /* pushfw */
		{ BYTES("\xf3\x48\xab"), true },	  /* rep stosq */
		{ BYTES("\xf2\xae"), true },		  /* repne scasb */
		{ BYTES("\x48\xa5"), false },		  /* movsq */
		{ BYTES("\xf2\x0f\x10\x07"), false },	  /* movsd (%rdi), %xmm0 */
		{ BYTES("\x49\x90"), true },		  /* xchg %r8, %rax */
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		instruction_list whole = decode_all(EM_X86_64, cases[i].code, cases[i].size);
		instruction_list cut = decode_all(EM_X86_64, cases[i].code, cases[i].size - 1);

		assert_int_equal(whole.count, 1);
		assert_int_equal(whole.items[0].size, cases[i].size);
		assert_int_equal(whole.items[0].flow, FLOW_NEXT);
		assert_int_equal(whole.items[0].is_unprobeable, cases[i].is_unprobeable);
		assert_int_equal(cut.count, 0);
		vec_free(&whole);
	}
}

static void check_table(instruction_list listing, struct known_value expected, u32 cases)
{
	const struct known_value found = value_of(vec_last(&listing), listing.items);

	assert_int_equal(vec_last(&listing)->flow, FLOW_JUMP);
	assert_int_equal(found.kind, VALUE_ENTRY);
	assert_int_equal(found.memory, expected.memory);
	assert_int_equal(found.constant, expected.constant);
	assert_int_equal(found.size, expected.size);
	assert_int_equal(found.shift, expected.shift);
	assert_true(found.is_signed);
	assert_int_equal(cases_before(vec_last(&listing), listing.items), cases);
	vec_free(&listing);
}

static void test_a_jump_table_of_x86(void **state)
{
	(void)state;
	check_table(
		decode_all(EM_X86_64, BYTES("\x83\xff\x06"		   /* cmp $6, %edi */
					    "\x48\x8d\x15\xf6\x0f\x00\x00" /* lea 0x2000, %rdx */
					    "\x48\x63\x04\xba" /* movslq (%rdx,%rdi,4), %rax */
					    "\x48\x01\xd0"     /* add %rdx, %rax */
					    "\x3e\xff\xe0")),  /* notrack jmp *%rax */
		(struct known_value){ .memory = 0x2000, .constant = 0x2000, .size = 4 }, 7);
}

/* As gcc has it, which no live test builds for this CPU. */
static void test_a_jump_table_of_arm64(void **state)
{
	(void)state;
	check_table(
		decode_all(EM_AARCH64, BYTES("\x1f\x18\x00\x71"	   /* cmp w0, 6 */
					     "\x01\x00\x00\xb0"	   /* adrp x1, 0x2000 */
					     "\x21\x40\x00\x91"	   /* add x1, x1, 0x10 */
					     "\x21\x48\x60\x38"	   /* ldrb w1, [x1, w0, uxtw] */
					     "\x62\x00\x00\x10"	   /* adr x2, 0x101c */
					     "\x41\x88\x21\x8b"	   /* add x1, x2, w1, sxtb 2 */
					     "\x20\x00\x1f\xd6")), /* br x1 */
		(struct known_value){ .memory = 0x2010, .constant = 0x101c, .size = 1, .shift = 2 },
		7);
}

static void test_returns_of_each_kind(void **state)
{
	instruction_list x86 = decode_all(EM_386, BYTES("\xf3\xc3\xc2\x04\x00"));
	instruction_list arm64 = decode_all(EM_AARCH64, BYTES("\xc0\x03\x5f\xd6\xff\x0b\x5f\xd6"));

	(void)state;
	if (x86.count != 2 || arm64.count != 2)
		abort();
	assert_int_equal(x86.items[0].popped, 4); /* repz ret */
	assert_int_equal(x86.items[1].popped, 8); /* ret $4 */
	assert_true(arm64.items[0].flow == FLOW_RETURN && !arm64.items[0].is_unprobeable);
	assert_true(arm64.items[1].flow == FLOW_RETURN &&
		    arm64.items[1].is_unprobeable); /* retaa */
	vec_free(&x86);
	vec_free(&arm64);
}

static void test_what_arm64_cannot_probe(void **state)
{
	instruction_list listing = decode_all(EM_AARCH64, BYTES("\x01\x00\x00\xd4"    /* svc 0 */
								"\x01\xfc\x5f\x88"    /* ldaxr */
								"\x01\xfc\xdf\x88")); /* ldar */

	(void)state;
	assert_int_equal(listing.count, 3);
	for (size_t i = 0; i < listing.count; i++)
		assert_int_equal(listing.items[i].is_unprobeable, i < 2);
	vec_free(&listing);
}

static void check_jumps(u16 machine, size_t count, const u8 *code, size_t size)
{
	static const u8 kinds[] = {
		[FLOW_JUMP] = JUMP_ALWAYS, [FLOW_BRANCH] = JUMP_CONDITIONAL, [FLOW_CALL] = JUMP_CALL
	};
	instruction_list listing = decode_all(machine, code, size);

	assert_int_equal(listing.count, count);
	vec_for_each(instruction, &listing) {
		const struct jump jump = jump_at(machine, code, instruction->address - START);

		assert_int_equal(jump.kind, kinds[instruction->flow]);
		assert_int_equal(instruction->address + jump.distance, instruction->target);
	}
	vec_free(&listing);
}

static void test_the_quick_reading_of_jumps_agrees_with_the_decoder(void **state)
{
	(void)state;
	check_jumps(EM_X86_64, 6,
		    BYTES("\xe8\xf0\xff\xff\xff"	/* call */
			  "\xe9\x10\x00\x00\x00"	/* jmp */
			  "\x0f\x84\xf0\xff\xff\xff"	/* je */
			  "\xeb\xf0\x75\x10\xe3\xf0")); /* jmp, jne, jrcxz */
	check_jumps(EM_AARCH64, 5,
		    BYTES("\xfc\xff\xff\x17\x04\x00\x00\x94" /* b, bl */
			  "\x81\xff\xff\x54\x80\x00\x00\xb4" /* b.ne, cbz */
			  "\x80\xff\x07\x37"));		     /* tbnz */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_new_x86_instructions_have_their_length),
		cmocka_unit_test(test_a_jump_table_of_x86),
		cmocka_unit_test(test_a_jump_table_of_arm64),
		cmocka_unit_test(test_returns_of_each_kind),
		cmocka_unit_test(test_what_arm64_cannot_probe),
		cmocka_unit_test(test_the_quick_reading_of_jumps_agrees_with_the_decoder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
