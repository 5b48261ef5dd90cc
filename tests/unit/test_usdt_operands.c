/* The forms that no compiler here can be led to emit, and those of the other architectures. */
#include "unit.h"

#include <elf.h>

#include "probes/usdt/operand.h"

#define SITE 0x1000
#define VARIABLE 0x5010
#define MEMORY .kind = LOCATION_MEMORY
#define VALUE .kind = LOCATION_VALUE
#define X(n) (ARM64_X0 + (n))

struct example {
	u16 machine;
	const char *text;
	struct location expected;
};

static bool resolve(const struct operand_site *site, const char *symbol, enum symbol_use use,
		    u64 *value)
{
	(void)site;
	*value = use == SYMBOL_GOT_SLOT ? 0x4000 : VARIABLE;
	return !strcmp(symbol, "total");
}

static u32 parse(u16 machine, const char *text, struct usdt_argument *arguments)
{
	const struct operand_site site = { machine, SITE, true, resolve, NULL };

	return usdt_arguments_parse(text, &site, arguments);
}

static void each_form_has_its_location(void **state)
{
	static const struct example examples[] = {
		{ EM_X86_64,
		  "1@%ah",
		  { VALUE, .base = X86_AX, .size = 1, .flags = LOCATION_HIGH_BYTE } },
		{ EM_X86_64, "%r12", { VALUE, .base = X86_R12, .size = 8 } },
		{ EM_X86_64, "8@%r8d", { VALUE, .base = X86_R8, .size = 4 } },
		{ EM_X86_64,
		  "8@$total+8",
		  { VALUE, .base = X86_IP, .offset = VARIABLE + 8 - SITE, .size = 8 } },
		{ EM_X86_64,
		  "8@total@GOTPCREL(%rip)",
		  { MEMORY, .base = X86_IP, .offset = 0x4000 - SITE, .size = 8 } },
		{ EM_X86_64,
		  "8@%fs:40",
		  { MEMORY, .offset = 40, .size = 8, .flags = LOCATION_FS } },
		{ EM_X86_64,
		  "2@-0x10(%rax,%r9)",
		  { MEMORY, .base = X86_AX, .index = X86_R9, .offset = -16, .size = 2 } },
		{ EM_X86_64,
		  "8@qword ptr [rdi + 4*rsi - 8]",
		  { MEMORY, .base = X86_DI, .index = X86_SI, .scale = 2, .offset = -8,
		    .size = 8 } },
		{ EM_X86_64,
		  "4@DWORD PTR total[rip+4]",
		  { MEMORY, .base = X86_IP, .offset = VARIABLE + 4 - SITE, .size = 4 } },
		{ EM_X86_64,
		  "4@DWORD PTR 16[rdi+rdx*4]",
		  { MEMORY, .base = X86_DI, .index = X86_DX, .scale = 2, .offset = 16,
		    .size = 4 } },
		{ EM_X86_64,
		  "4@DWORD PTR fs:total@tpoff[0+rdi*4]",
		  { MEMORY, .index = X86_DI, .scale = 2, .offset = VARIABLE, .size = 4,
		    .flags = LOCATION_FS } },
		{ EM_X86_64, "1@dil", { VALUE, .base = X86_DI, .size = 1 } },
		{ EM_X86_64, "8@-9", { VALUE, .offset = -9, .size = 8 } },
		{ EM_AARCH64, "8@xzr", { VALUE, .size = 8 } },
		{ EM_AARCH64, "8@-5", { VALUE, .offset = -5, .size = 8 } },
		{ EM_AARCH64, "4@w30", { VALUE, .base = X(30), .size = 4 } },
		{ EM_AARCH64,
		  "8@[sp, -16]",
		  { MEMORY, .base = ARM64_SP, .offset = -16, .size = 8 } },
		{ EM_AARCH64, "8@[x29, #24]", { MEMORY, .base = X(29), .offset = 24, .size = 8 } },
		{ EM_AARCH64,
		  "8@[x0, x1, lsl 3]",
		  { MEMORY, .base = X(0), .index = X(1), .scale = 3, .size = 8 } },
		{ EM_AARCH64,
		  "4@[x0, w2, sxtw 2]",
		  { MEMORY, .base = X(0), .index = X(2), .scale = 2, .size = 4,
		    .flags = LOCATION_INDEX_32 | LOCATION_INDEX_SIGNED } },
		{ EM_AARCH64,
		  "1@[x0, w2, uxtw]",
		  { MEMORY, .base = X(0), .index = X(2), .size = 1, .flags = LOCATION_INDEX_32 } },
		{ EM_AARCH64,
		  "4@[x3, #:lo12:total+4]",
		  { MEMORY, .base = X(3), .offset = 0x14, .size = 4 } },
	};
	struct usdt_argument arguments[USDT_ARGUMENTS_MAX];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		if (parse(examples[i].machine, examples[i].text, arguments) != 1 ||
		    !location_equals(&arguments->location, &examples[i].expected))
			fail_msg("%s: %s", examples[i].text, arguments->obstacle ?: "elsewhere");
}

static void what_cannot_be_read_spares_its_neighbour(void **state)
{
	static const struct example examples[] = {
		{ EM_X86_64, "8f@%xmm15 4@$7", {} },
		{ EM_X86_64, "16f@%st(1) 4@$7", {} },
		{ EM_X86_64, "16@(%rax) 4@$7", {} },
		{ EM_X86_64, "8f@.LC0(%rip) 4@$7", {} },
		{ EM_X86_64, "8@16(%rip) 4@$7", {} },
		{ EM_X86_64, "8@%gs:8 4@$7", {} },
		{ EM_X86_64, "8@total(%rax) 4@$7", {} },
		{ EM_X86_64, "8@(%rax,%rbx,3) 4@$7", {} },
		{ EM_386, "-8@%eax 4@$7", {} },
		{ EM_AARCH64, "8@[x0, #:lo12:.LANCHOR0] 4@7", {} },
		{ EM_AARCH64, "8f@v0 4@7", {} },
		{ EM_AARCH64, "8@[x0, 8]! 4@7", {} },
	};
	struct usdt_argument arguments[USDT_ARGUMENTS_MAX];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		if (parse(examples[i].machine, examples[i].text, arguments) != 2 ||
		    !arguments[0].obstacle || arguments[0].location.kind ||
		    arguments[1].location.kind != LOCATION_VALUE ||
		    arguments[1].location.offset != 7)
			fail_msg("%s", examples[i].text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_has_its_location),
		cmocka_unit_test(what_cannot_be_read_spares_its_neighbour),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
